// The public value types, to and from the library's own.
#pragma once

#include <span>

#include "base/dims.h"
#include "base/log.h"
#include "network/network.h"
#include "stoker/runtime.h"

namespace stoker::api {

/// As to_dtype, but a packed type gives that of its elements.
DType to_element_type(nvinfer1::DataType type);
std::vector<double> to_numbers(const HostTensor& tensor);

/// A copy of the weights, with one axis.
HostTensor to_tensor(const nvinfer1::Weights& weights);
nvinfer1::Weights to_weights(const HostTensor& tensor);

/// Reads a copy of an ONNX model, whose external data lie beside `path`.
network::Network read_model(const void* model, size_t size, const char* path);

/// For the caller to delete.
nvinfer1::IHostMemory* to_host_memory(Bytes bytes, const Log& log);
/// Of what `to_host_memory` made.
const Bytes& bytes_of(const nvinfer1::IHostMemory& memory);

}  // namespace stoker::api
