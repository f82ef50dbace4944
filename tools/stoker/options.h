#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "array.h"
#include "per_input.h"
#include "precision.h"
#include "verify.h"

namespace command {

struct BuildOptions {
  PrecisionOptions precision;
  bool no_tf32 = false;
  std::optional<int> level;
  std::optional<size_t> workspace_bytes;
  nvinfer1::TacticSources sources_added = 0, sources_removed = 0;
  bool no_optimize = false;
  bool hopper_tactics = true;
  PerInput<Shape> min_shapes, opt_shapes, max_shapes;
};

struct TimingOptions {
  int iterations = 10;
  double warm_up_ms = 200;
  double duration_s = 3;
  bool no_data_transfers = false;
  bool cuda_graph = true;
};

struct ReportOptions {
  std::vector<double> percentiles{90, 95, 99};
  bool dump_output = false, dump_profile = false, dump_layer_info = false;
  std::string output_json, outputs_npz, times_json, profile_json, layer_info_json;
};

struct Options {
  std::string onnx, load_engine, save_engine;
  std::string device, target;
  PerInput<Shape> shapes;
  PerInput<std::string> input_files;
  bool skip_inference = false;
  bool verbose = false;
  BuildOptions build;
  TimingOptions timing;
  ReportOptions report;
  std::optional<VerifyOptions> verify;
  std::vector<std::string> unused_flags;  ///< Given, but with no effect beside the others.
};

/// Returns nothing if the command line only asked for help or the version, which this has then printed.
std::optional<Options> parse_options(int argc, const char* const* argv);

}  // namespace command
