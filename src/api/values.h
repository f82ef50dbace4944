// The public value types, to and from the library's own.
#pragma once

#include <span>

#include "base/host_tensor.h"
#include "base/log.h"
#include "stoker/runtime.h"

namespace stoker::api {

constexpr nvinfer1::Dims kInvalidDims{-1, {}};

nvinfer1::Dims to_dims(std::span<const int64_t> extents);
Extents to_extents(const nvinfer1::Dims& dims);

nvinfer1::DataType to_data_type(DType dtype);
DType to_dtype(nvinfer1::DataType type);

/// A copy of the weights, with one axis.
HostTensor to_tensor(const nvinfer1::Weights& weights);
nvinfer1::Weights to_weights(const HostTensor& tensor);

/// For the caller to delete.
nvinfer1::IHostMemory* to_host_memory(Bytes bytes, const Log& log);

}  // namespace stoker::api
