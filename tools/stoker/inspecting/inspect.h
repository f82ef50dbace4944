// `stoker inspect` and `stoker doctor`: the library's descriptions, as JSON or as tables.
#pragma once

#include <NvInfer.h>

namespace command {

void inspect(const char* path, bool as_json, nvinfer1::ILogger& logger);

/// Returns whether this machine can build and run engines.
bool doctor(bool as_json, nvinfer1::ILogger& logger);

}  // namespace command
