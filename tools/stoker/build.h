#pragma once

#include <NvInfer.h>

#include <memory>

#include "console.h"
#include "inputs.h"
#include "options.h"

namespace command {

/// Parses the model and builds its engine file.
std::unique_ptr<nvinfer1::IHostMemory> build_engine(const Options& options, const Inputs& inputs, Console& console);

}  // namespace command
