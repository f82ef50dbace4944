#include "session.h"

#include <algorithm>

namespace command {
namespace {

using namespace nvinfer1;

std::vector<std::string> tensor_names(const ICudaEngine& engine, TensorIOMode mode) {
  std::vector<std::string> names;
  for (int index = 0; index < engine.getNbIOTensors(); ++index)
    if (stoker::getIOMode(engine, index) == mode) names.emplace_back(engine.getIOTensorName(index));
  return names;
}

}  // namespace

Session::Session(ICudaEngine& engine, Inputs& inputs, int sets, Console& console)
    : device_(owned(stoker::openDevice(engine))), context_(owned(engine.createExecutionContext())) {
  console.info("Device: {}", device_->getDescription());
  const std::vector<std::string> input_names = tensor_names(engine, TensorIOMode::kINPUT);
  set_input_shapes(input_names, inputs);
  for (const std::string& name : input_names) {
    const Binding& input = inputs_.emplace_back(allocate(name, sets));
    std::ranges::copy(inputs.contents_of(name, input.type, input.shape), static_cast<char*>(input.host->data()));
    console.info("Input {}: {}", name, describe(input.type, input.shape));
  }
  for (const std::string& name : tensor_names(engine, TensorIOMode::kOUTPUT)) {
    const Binding& output = outputs_.emplace_back(allocate(name, sets));
    console.info("Output {}: {}", name, describe(output.type, output.shape));
  }
}

void Session::set_input_shapes(const std::vector<std::string>& names, const Inputs& inputs) {
  inputs.check_names(names);
  for (const std::string& name : names) {
    const std::optional<Shape> shape = inputs.shape_of(name);
    const Dims optimum = context_->getEngine().getProfileShape(name.c_str(), 0, OptProfileSelector::kOPT);
    checked(context_->setInputShape(name.c_str(), shape ? to_dims(*shape) : optimum));
  }
}

Session::Binding Session::allocate(const std::string& name, int sets) const {
  const DataType type = context_->getEngine().getTensorDataType(name.c_str());
  const Shape shape = to_shape(context_->getTensorShape(name.c_str()));
  if (is_dynamic(shape)) fail("the shape of '{}' is not known before the run: {}", name, describe(shape));
  const size_t bytes = byte_size(type, shape);
  Binding binding{name, type, shape, bytes, owned(device_->allocatePinned(bytes))};
  for (int set = 0; set < sets; ++set) binding.device.push_back(owned(device_->allocate(bytes)));
  return binding;
}

void Session::bind(int set) {
  for (const Binding& input : inputs_)
    checked(context_->setInputTensorAddress(input.name.c_str(), input.device[set]->data()));
  for (const Binding& output : outputs_)
    checked(context_->setOutputTensorAddress(output.name.c_str(), output.device[set]->data()));
}

void Session::upload(int set, stoker::IStream& stream) const {
  for (const Binding& input : inputs_) checked(stream.copy(input.device[set]->data(), input.host->data(), input.bytes));
}

void Session::download(int set, stoker::IStream& stream) const {
  for (const Binding& output : outputs_)
    checked(stream.copy(output.host->data(), output.device[set]->data(), output.bytes));
}

std::vector<NamedArray> Session::outputs() const {
  std::vector<NamedArray> arrays;
  for (const Binding& output : outputs_) {
    const auto* data = static_cast<const char*>(output.host->data());
    arrays.push_back({output.name, {output.type, output.shape, std::string(data, data + output.bytes)}});
  }
  return arrays;
}

}  // namespace command
