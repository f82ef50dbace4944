#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "building/precision.h"
#include "building/verify.h"
#include "data/array.h"
#include "flags/per_input.h"

namespace command {

/// A type for each input or output, or one for all. Nothing keeps the model's own.
using TensorTypes = std::vector<std::optional<nvinfer1::DataType>>;

struct BuildOptions {
  PrecisionOptions precision;
  nvinfer1::BuilderFlags flags_added = 0, flags_removed = 0;
  std::optional<int> level;
  std::optional<size_t> workspace_bytes;
  nvinfer1::TacticSources sources_added = 0, sources_removed = 0;
  bool no_optimize = false;
  bool hopper_tactics = true;
  PerInput<Shape> min_shapes, opt_shapes, max_shapes;
  std::map<std::string, int64_t> multiples;  ///< By the dimension's name.
  TensorTypes input_types, output_types;
  nvinfer1::ProfilingVerbosity verbosity = nvinfer1::ProfilingVerbosity::kLAYER_NAMES_ONLY;
  std::string timing_cache;
  std::map<std::string, std::string> metadata;
  std::map<std::string, std::string> aliases;  ///< From outputs to inputs.
};

struct TimingOptions {
  int iterations = 10;
  double warm_up_ms = 200;
  double duration_s = 3;
  bool no_data_transfers = false;
  bool cuda_graph = true;
  bool spin_wait = true;
  int streams = 1;
};

struct ReportOptions {
  std::vector<double> percentiles{90, 95, 99};
  std::optional<int> averaged_runs;
  bool dump_output = false, dump_profile = false, dump_layer_info = false;
  std::string output_json, outputs_npz, times_json, profile_json, layer_info_json, page;
};

struct Options {
  std::string onnx, load_engine, save_engine, refit_from;
  std::string device, target;
  std::vector<std::string> plugins;
  bool plugins_override = false;
  PerInput<Shape> shapes;
  PerInput<std::string> input_files;
  bool skip_inference = false;
  bool no_recompile = false;
  bool verbose = false;
  BuildOptions build;
  TimingOptions timing;
  ReportOptions report;
  std::optional<VerifyOptions> verify;
  std::vector<std::string> notes;         ///< Of flags that are only hints.
  std::vector<std::string> unused_flags;  ///< Given, but with no effect beside the others.
};

/// Returns nothing if the command line only asked for help or the version, which this has then printed.
std::optional<Options> parse_options(int argc, const char* const* argv);

}  // namespace command
