#include "api/draft.h"

#include <algorithm>

#include "api/layer.h"
#include "api/values.h"

namespace stoker::api {

using namespace nvinfer1;

std::vector<network::Dimension> to_input_shape(const Dims& dims) {
  std::vector<network::Dimension> shape;
  for (const int64_t extent : to_extents(dims)) {
    STOKER_CHECK(extent >= -1, "expected an extent of -1 or more, found {}", extent);
    shape.push_back({.extent = extent});
  }
  return shape;
}

network::Tensor& Tensor::record() const { return draft_.network().tensors[id_]; }

const char* Tensor::getName() const noexcept { return name_.c_str(); }

void Tensor::setName(const char* name) noexcept {
  attempt(draft_.log(), __func__, [&] { record().name = name_ = required(name, "the name"); });
}

Dims Tensor::getDimensions() const noexcept {
  return guard(draft_.log(), __func__, kInvalidDims, [&] { return to_dims(draft_.type_of(id_).shape); });
}

void Tensor::setDimensions(const Dims& dims) noexcept {
  attempt(draft_.log(), __func__, [&] {
    STOKER_CHECK(isNetworkInput(), "'{}' is not an input, so its shape follows from the others", name_);
    std::vector<network::Dimension> shape = to_input_shape(dims);
    const std::vector<network::Dimension>& old = record().shape.value();
    if (shape.size() == old.size())
      for (size_t axis = 0; axis < shape.size(); ++axis)
        if (shape[axis].extent == old[axis].extent) shape[axis].name = old[axis].name;
    record().shape = std::move(shape);
    draft_.edited(id_);
  });
}

DataType Tensor::getType() const noexcept {
  return guard(draft_.log(), __func__, DataType::kFLOAT, [&] {
    const std::optional<DType> declared = record().dtype;
    return to_data_type(declared ? *declared : draft_.type_of(id_).dtype);
  });
}

void Tensor::setType(DataType type) noexcept {
  attempt(draft_.log(), __func__, [&] {
    STOKER_CHECK(isNetworkInput() || isNetworkOutput(), "'{}' is neither an input nor an output", name_);
    record().dtype = to_dtype(type);
    draft_.edited(id_);
  });
}

bool Tensor::isNetworkInput() const noexcept { return std::ranges::count(draft_.network().inputs, id_) > 0; }

bool Tensor::isNetworkOutput() const noexcept { return std::ranges::count(draft_.network().outputs, id_) > 0; }

Draft::Draft(Log log) : log_(std::move(log)) {}

Draft::~Draft() = default;

const network::Network& Draft::finished() {
  for (const TensorId output : network_.outputs) settle(output);
  return network_;
}

void Draft::adopt(network::Network parsed) {
  STOKER_CHECK(network_.tensors.empty(), "a model can only be parsed into an empty network");
  if (!network_.name.empty()) parsed.name = network_.name;
  std::vector<network::Tensor> tensors = std::exchange(parsed.tensors, {});
  network_ = std::move(parsed);
  for (network::Tensor& tensor : tensors) add_tensor(std::move(tensor));
}

TensorId Draft::add_tensor(network::Tensor tensor) {
  const auto id = static_cast<TensorId>(faces_.size());
  faces_.emplace_back(*this, id).name_ = tensor.name;
  network_.tensors.push_back(std::move(tensor));
  return id;
}

TensorId Draft::id_of(const ITensor& tensor) const {
  const auto& face = static_cast<const Tensor&>(tensor);
  STOKER_CHECK(&face.draft_ == this, "'{}' belongs to another network", face.name_);
  return face.id_;
}

TensorType Draft::type_of(TensorId id) {
  settle(id);
  return types_.type_of(id);
}

void Draft::edited(TensorId id) {
  types_.invalidate(id);
  // Whatever follows a stale layer is stale too, so the walk stops at one.
  std::vector<Layer*> pending = faces_[id].readers_;
  if (faces_[id].producer_ != nullptr) pending = {faces_[id].producer_};
  while (!pending.empty()) {
    Layer* layer = pending.back();
    pending.pop_back();
    if (std::exchange(layer->stale_, true)) continue;
    const std::vector<Layer*>& readers = faces_[layer->output_].readers_;
    pending.insert(pending.end(), readers.begin(), readers.end());
  }
}

void Draft::enrol(std::unique_ptr<Layer> layer) {
  layer->name_ += fmt::format("_{}", layers_.size());
  layer->output_ = add_tensor({.name = layer->name_ + "_output"});
  faces_[layer->output_].producer_ = layer.get();
  for (const TensorId input : layer->inputs_) faces_[input].readers_.push_back(layer.get());
  layers_.push_back(std::move(layer));
}

void Draft::rewire(Layer& layer, int index, TensorId input) {
  std::vector<Layer*>& readers = faces_[std::exchange(item_at(layer.inputs_, index, "input"), input)].readers_;
  readers.erase(std::ranges::find(readers, &layer));
  faces_[input].readers_.push_back(&layer);
  edited(layer.output_);
}

/// Writes the nodes of the stale layers that the tensor depends on, inputs first.
void Draft::settle(TensorId id) {
  const auto is_stale = [&](TensorId tensor) { return faces_[tensor].producer_ && faces_[tensor].producer_->stale_; };
  std::vector<Layer*> path;
  if (is_stale(id)) path.push_back(faces_[id].producer_);
  while (!path.empty()) {
    Layer& layer = *path.back();
    STOKER_CHECK(path.size() <= layers_.size(), "the layers form a cycle through '{}'", layer.name_);
    if (const auto input = std::ranges::find_if(layer.inputs_, is_stale); input != layer.inputs_.end()) {
      path.push_back(faces_[*input].producer_);
      continue;
    }
    layer.rewrite();
    for (const TensorId tensor : layer.intermediates()) types_.invalidate(tensor);
    types_.invalidate(layer.output_);
    layer.stale_ = false;
    path.pop_back();
  }
}

}  // namespace stoker::api
