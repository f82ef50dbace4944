#pragma once

#include <NvInfer.h>

#include <memory>

#include "data/inputs.h"
#include "flags/options.h"
#include "support/console.h"

namespace command {

/// The model, parsed, and a configuration that says what the flags do.
struct Build {
  Build(const Options& options, const Inputs& inputs, Console& console);

  std::unique_ptr<nvinfer1::IBuilder> builder;
  std::unique_ptr<nvinfer1::INetworkDefinition> network;
  std::unique_ptr<nvinfer1::IBuilderConfig> config;
  nvinfer1::IOptimizationProfile* profile;
  PrecisionSetup precision;
};

/// Parses the model and builds its engine file.
std::unique_ptr<nvinfer1::IHostMemory> build_engine(const Options& options, const Inputs& inputs, Console& console);

}  // namespace command
