#pragma once

#include <NvInfer.h>

#include <string>

#include "support/console.h"

namespace command {

/// Gives the configuration the file's cache, or an empty one.
void load_timing_cache(const std::string& path, nvinfer1::IBuilderConfig& config, Console& console);
/// Keeps what other builds have written to the file meanwhile. False if it cannot be written.
bool save_timing_cache(const std::string& path, const nvinfer1::IBuilderConfig& config);

}  // namespace command
