#include "api/tensor.h"

#include <algorithm>
#include <cmath>

#include "api/draft.h"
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

Tensor::Tensor(Draft& draft, TensorId id) : draft_(draft), id_(id), name_(record().name) {}

network::Tensor& Tensor::record() const { return draft_.network().tensors[id_]; }

std::vector<network::Dimension>& Tensor::input_shape() const {
  STOKER_CHECK(isNetworkInput(), "'{}' is not an input, so its shape follows from the others", name_);
  return record().shape.value();
}

TensorId Tensor::id_in(const Draft& draft) const {
  STOKER_CHECK(&draft == &draft_, "'{}' belongs to another network", name_);
  return id_;
}

void Tensor::add_to(network::BuildOptions& options) const {
  STOKER_CHECK(!range_ || record().dtype != DType::i8 || (!isNetworkInput() && !isNetworkOutput()),
               "'{}' cannot be INT8 with a dynamic range, as inputs and outputs are not scaled; add a quantise or "
               "dequantise layer",
               name_);
  // A range of nothing but zero gives no scale.
  if (range_ && *range_ != std::pair(0.0F, 0.0F))
    options.ranges[name_] = std::max(std::abs(range_->first), std::abs(range_->second));
  if ((!formats_ && !location_) || (!isNetworkInput() && !isNetworkOutput())) return;
  STOKER_CHECK((getAllowedFormats() & kLinear) != 0,
               "the formats of '{}' must include kLINEAR, which inputs and outputs always have", name_);
  STOKER_CHECK(getLocation() == natural_location(),
               "the location of '{}' cannot be chosen: shape inputs are on the host, and all else on the device",
               name_);
}

void Tensor::setName(const char* name) noexcept {
  attempt(draft_.log(), __func__, [&] { record().name = name_ = required(name, "the name"); });
}

Dims Tensor::getDimensions() const noexcept {
  return guard(draft_.log(), __func__, kInvalidDims, [&] { return to_dims(draft_.type_of(id_).shape); });
}

void Tensor::setDimensions(const Dims& dims) noexcept {
  attempt(draft_.log(), __func__, [&] {
    std::vector<network::Dimension>& old = input_shape();
    std::vector<network::Dimension> shape = to_input_shape(dims);
    if (shape.size() == old.size())
      for (size_t axis = 0; axis < shape.size(); ++axis)
        if (shape[axis].extent == old[axis].extent) shape[axis].name = old[axis].name;
    old = std::move(shape);
    draft_.edited(id_);
  });
}

const char* Tensor::getDimensionName(int32_t index) const noexcept {
  return guard(draft_.log(), __func__, nullptr, [&]() -> const char* {
    if (!isNetworkInput()) return nullptr;
    const std::string& name = item_at(input_shape(), index, "axis").name;
    return name.empty() ? nullptr : name.c_str();
  });
}

void Tensor::setDimensionName(int32_t index, const char* name) noexcept {
  attempt(draft_.log(), __func__, [&] {
    item_at(input_shape(), index, "axis").name = text_or_empty(name);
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
    // Programs set an output's type before they mark it, too.
    record().dtype = to_dtype(type);
    draft_.edited(id_);
  });
}

bool Tensor::isNetworkInput() const noexcept { return std::ranges::count(draft_.network().inputs, id_) > 0; }

bool Tensor::isNetworkOutput() const noexcept { return std::ranges::count(draft_.network().outputs, id_) > 0; }

bool Tensor::isShapeTensor() const noexcept {
  return guard(draft_.log(), __func__, false, [&] {
    constexpr int64_t kMostElements = 64;
    if (!draft_.role_of(id_).decides_shape) return false;
    // Anything else is data, from which the device works a size out.
    const auto [dtype, shape] = draft_.type_of(id_);
    const bool is_short = std::ranges::count(shape, -1) == 0 && element_count(shape) <= kMostElements;
    return is_short && (!isNetworkInput() || (shape.size() <= 1 && (dtype == DType::i32 || dtype == DType::i64)));
  });
}

bool Tensor::isExecutionTensor() const noexcept {
  return guard(draft_.log(), __func__, false, [&] {
    const Role role = draft_.role_of(id_);
    return role.is_computed_with || (role.decides_shape && !isShapeTensor());
  });
}

bool Tensor::setDynamicRange(float min, float max) noexcept {
  return attempt(draft_.log(), __func__, [&] {
    STOKER_CHECK(std::isfinite(min) && std::isfinite(max) && min <= max, "'{}' cannot range from {} to {}", name_, min,
                 max);
    range_ = {min, max};
  });
}

float Tensor::getDynamicRangeMin() const noexcept { return range_ ? range_->first : NAN; }

float Tensor::getDynamicRangeMax() const noexcept { return range_ ? range_->second : NAN; }

TensorLocation Tensor::natural_location() const {
  return isNetworkInput() && isShapeTensor() ? TensorLocation::kHOST : TensorLocation::kDEVICE;
}

TensorLocation Tensor::getLocation() const noexcept { return location_ ? *location_ : natural_location(); }

}  // namespace stoker::api
