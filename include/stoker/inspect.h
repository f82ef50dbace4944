// Descriptions in JSON, whose keys docs/inspecting.md lists. Each is the caller's to delete, or null on failure.
#pragma once

#include "stoker/runtime.h"

namespace stoker {

/// Of an engine file or an ONNX model. It needs no GPU.
STOKER_API nvinfer1::IHostMemory* describeFile(const char* path, nvinfer1::ILogger& logger) noexcept;

/// Of the context's engine, with the time and the work of each kernel, and the device's peaks. It runs the engine a few
/// times, so the context must be ready for enqueueV3.
STOKER_API nvinfer1::IHostMemory* describeRun(nvinfer1::IExecutionContext& context, cudaStream_t stream) noexcept;

/// Of the GPUs, the driver and the libraries that Stoker finds, and what to do about those that it does not.
STOKER_API nvinfer1::IHostMemory* describeMachine(nvinfer1::ILogger& logger) noexcept;

}  // namespace stoker
