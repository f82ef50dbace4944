// Shapes and element types, to and from the public headers' own.
#pragma once

#include <optional>
#include <span>

#include "base/host_tensor.h"
#include "stoker/types.h"

namespace stoker {

constexpr nvinfer1::Dims kInvalidDims{-1, {}};

nvinfer1::Dims to_dims(std::span<const int64_t> extents);
Extents to_extents(const nvinfer1::Dims& dims);

nvinfer1::DataType to_data_type(DType dtype);
std::optional<DType> find_dtype(nvinfer1::DataType type);
/// Throws if there is none.
DType to_dtype(nvinfer1::DataType type);

}  // namespace stoker
