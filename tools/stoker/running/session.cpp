#include "running/session.h"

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

/// The elements that --shapes gives a shape input, or else the optimum.
std::string shape_values(const ICudaEngine& engine, const StagedTensor& input, const Inputs& inputs) {
  const size_t count = input.bytes() / stoker::getTypeInfo(input.type()).bytes;
  const int64_t* optimum = engine.getProfileTensorValuesV2(input.name().c_str(), 0, OptProfileSelector::kOPT);
  const Shape values = inputs.flag_for(input.name()).value_or(Shape(optimum, optimum + count));
  if (values.size() != count)
    fail("--shapes: shape input '{}' has {} elements, but is given {}", input.name(), count, values.size());
  const std::string bytes(reinterpret_cast<const char*>(values.data()), count * sizeof(int64_t));
  return converted({DataType::kINT64, input.shape(), bytes}, input.type()).bytes;
}

}  // namespace

Session::Session(ICudaEngine& engine, Inputs& inputs, int sets)
    : device_(owned(stoker::openDevice(engine))), context_(owned(engine.createExecutionContext())) {
  const std::vector<std::string> input_names = tensor_names(engine, TensorIOMode::kINPUT);
  set_input_shapes(input_names, inputs);
  for (const std::string& name : input_names) {
    const StagedTensor& input = stage(inputs_, name, sets);
    const bool is_shape = engine.isShapeInferenceIO(name.c_str());
    std::ranges::copy(is_shape && !inputs.has_file(name) ? shape_values(engine, input, inputs)
                                                         : inputs.contents_of(name, input.type(), input.shape()),
                      input.on_host());
    if (is_shape) checked(context_->setInputTensorAddress(name.c_str(), input.on_host()));
  }
  for (const std::string& name : tensor_names(engine, TensorIOMode::kOUTPUT)) {
    const char* aliased = engine.getAliasedInputTensor(name.c_str());
    StagedTensor& output = stage(outputs_, name, aliased != nullptr ? 0 : sets);
    if (aliased != nullptr) output.share(*std::ranges::find(inputs_, aliased, &StagedTensor::name));
    if (is_dynamic(output.shape())) checked(context_->setOutputAllocator(name.c_str(), &output));
  }
}

void Session::describe(Console& console) const {
  console.info("Device: {}", device_->getDescription());
  for (const StagedTensor& input : inputs_)
    console.info("Input {}: {}", input.name(), command::describe(input.type(), input.shape()));
  for (const StagedTensor& output : outputs_)
    console.info("Output {}: {}", output.name(), command::describe(output.type(), output.shape()));
}

void Session::set_input_shapes(const std::vector<std::string>& names, const Inputs& inputs) {
  inputs.check_names(names);
  for (const std::string& name : names) {
    if (context_->getEngine().isShapeInferenceIO(name.c_str())) continue;
    const std::optional<Shape> shape = inputs.shape_of(name);
    const Dims optimum = context_->getEngine().getProfileShape(name.c_str(), 0, OptProfileSelector::kOPT);
    checked(context_->setInputShape(name.c_str(), shape ? to_dims(*shape) : optimum));
  }
}

StagedTensor& Session::stage(std::deque<StagedTensor>& tensors, const std::string& name, int sets) const {
  const DataType type = context_->getEngine().getTensorDataType(name.c_str());
  return tensors.emplace_back(*device_, name, type, to_shape(context_->getTensorShape(name.c_str())), sets);
}

void Session::bind(int set) {
  for (const StagedTensor& input : inputs_)
    if (!context_->getEngine().isShapeInferenceIO(input.name().c_str()))
      checked(context_->setInputTensorAddress(input.name().c_str(), input.on_device(set)));
  for (StagedTensor& output : outputs_) {
    output.select(set);
    checked(context_->setOutputTensorAddress(output.name().c_str(), output.on_device(set)));
  }
}

void Session::upload(int set, stoker::IStream& stream) const {
  for (const StagedTensor& input : inputs_) checked(stream.copy(input.on_device(set), input.on_host(), input.bytes()));
}

void Session::download(int set, stoker::IStream& stream) const {
  for (const StagedTensor& output : outputs_)
    checked(stream.copy(output.on_host(), output.on_device(set), output.bytes()));
}

std::vector<NamedArray> Session::outputs() const {
  std::vector<NamedArray> arrays;
  for (const StagedTensor& output : outputs_)
    arrays.push_back({output.name(), {output.type(), output.shape(), std::string(output.on_host(), output.bytes())}});
  return arrays;
}

}  // namespace command
