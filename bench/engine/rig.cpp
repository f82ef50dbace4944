#include "rig.h"

#include <algorithm>
#include <utility>

namespace bench {
namespace {

constexpr size_t kBytesBetweenPlaces = 256;

}  // namespace

Rig::Rig(nvinfer1::ICudaEngine& engine, const Tensors& inputs)
    : engine_(engine),
      inputs_(inputs),
      device_(owned(stoker::openDevice(engine))),
      stream_(owned(device_->createStream())) {
  create_context();
  for (int index = 0; index < engine.getNbIOTensors(); ++index) {
    const char* name = engine.getIOTensorName(index);
    const nvinfer1::Dims shape = context_->getTensorShape(name);
    size_t bytes = stoker::getTypeInfo(engine.getTensorDataType(name)).bytes;
    for (int axis = 0; axis < shape.nbDims; ++axis) bytes *= shape.d[axis];
    memory_[name] = owned(device_->allocate(bytes + kPlaces * kBytesBetweenPlaces));
    if (!inputs.contains(name))
      outputs_[name] = {{shape.d, shape.d + shape.nbDims}, std::string(bytes, '\0')};
    else if (inputs.at(name).bytes.size() != bytes)
      throw std::runtime_error(std::string("the file of input '") + name + "' does not suit its shape and type");
  }
  bind(0);
  upload();
  wait();
}

void Rig::create_context() {
  retired_ = std::exchange(context_, owned(engine_.createExecutionContext()));
  for (const auto& [name, input] : inputs_) {
    nvinfer1::Dims shape{};
    shape.nbDims = static_cast<int32_t>(input.shape.size());
    std::ranges::copy(input.shape, shape.d);
    checked(context_->setInputShape(name.c_str(), shape));
  }
}

void Rig::renew_context() {
  create_context();
  bind(place_);
}

void* Rig::address_of(const std::string& name) const {
  return static_cast<char*>(memory_.at(name)->data()) + place_ * kBytesBetweenPlaces;
}

void Rig::bind(int place) {
  place_ = place % kPlaces;
  for (const auto& [name, buffer] : memory_) checked(context_->setTensorAddress(name.c_str(), address_of(name)));
}

void Rig::upload() {
  for (const auto& [name, input] : inputs_)
    checked(stream_->copy(address_of(name), input.bytes.data(), input.bytes.size()));
}

void Rig::spoil_outputs() {
  for (auto& [name, output] : outputs_) {
    std::ranges::fill(output.bytes, '\xFF');
    checked(stream_->copy(address_of(name), output.bytes.data(), output.bytes.size()));
  }
}

const Tensors& Rig::download() {
  for (auto& [name, output] : outputs_)
    checked(stream_->copy(output.bytes.data(), address_of(name), output.bytes.size()));
  wait();
  return outputs_;
}

}  // namespace bench
