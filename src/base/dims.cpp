#include "base/dims.h"

#include <algorithm>

#include "base/error.h"

namespace stoker {

using nvinfer1::DataType;
using nvinfer1::Dims;

Dims to_dims(std::span<const int64_t> extents) {
  STOKER_CHECK(extents.size() <= Dims::MAX_DIMS, "the shape {} has more than the {} axes that Dims holds",
               to_string(extents), Dims::MAX_DIMS);
  Dims dims{static_cast<int32_t>(extents.size()), {}};
  std::ranges::copy(extents, dims.d);
  return dims;
}

Extents to_extents(const Dims& dims) {
  STOKER_CHECK(dims.nbDims >= 0 && dims.nbDims <= Dims::MAX_DIMS, "expected an nbDims from 0 to {}, found {}",
               Dims::MAX_DIMS, dims.nbDims);
  return {dims.d, dims.d + dims.nbDims};
}

DataType to_data_type(DType dtype) {
  constexpr int kFirstAddedType = 256;
  return static_cast<DataType>(info(dtype).api.value_or(kFirstAddedType + static_cast<int>(dtype)));
}

std::optional<DType> find_dtype(DataType type) {
  for (const DTypeInfo& row : all_dtypes())
    if (to_data_type(row.dtype) == type) return row.dtype;
  return std::nullopt;
}

DType to_dtype(DataType type) {
  const std::optional<DType> dtype = find_dtype(type);
  STOKER_CHECK(dtype, "DataType {} is not supported", static_cast<int>(type));
  return *dtype;
}

}  // namespace stoker
