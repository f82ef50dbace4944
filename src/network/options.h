#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/host_tensor.h"

namespace stoker::network {

struct ShapeRange {
  Extents min, opt, max;
};

/// The shapes that an engine accepts, by input name. An input with no dynamic dimension needs no entry.
using Profile = std::map<std::string, ShapeRange>;

/// Which tactics may be used, beside the generated kernels and the portable templates.
struct TacticSources {
  bool cublas_lt = true;
  bool cudnn = true;
  bool hopper = true;  ///< Stoker's sm_90a templates.
};

/// What the user asks of some nodes. pins.h says which rule holds for each.
struct PrecisionRule {
  std::string nodes;             ///< A name, or a pattern in which * stands for any text.
  std::optional<DType> compute;  ///< What their products read. Unless it has 8 bits, it is the default `output`.
  std::optional<DType> output;   ///< What their results are stored in.
};

struct BuildOptions {
  bool fp16 = false;
  bool bf16 = false;
  bool tf32 = true;
  bool int8 = false;  ///< Whether products of the activations in `ranges` may be quantised so.
  bool fp8 = false;
  std::map<std::string, float> ranges;  ///< The largest magnitude that calibration keeps of a tensor, by its name.
  int optimization_level = 3;           ///< 0 times nothing; each level up to 5 times more tactics.
  std::optional<uint64_t> workspace_limit;
  TacticSources tactic_sources;
  std::vector<Profile> profiles;
  std::map<std::string, std::string> metadata;  ///< The user's own; the engine file keeps it.
  bool optimise = true;                         ///< Whether the graph is rewritten and fused.
  std::vector<PrecisionRule> precision_rules;
  bool rules_are_preferences = false;  ///< Whether a rule that cannot be obeyed is only a warning.
  std::vector<std::string> overflows;  ///< The tensors that sample inputs showed to be too large for FP16.
  bool refittable = false;
  int profiling_verbosity = 0;  ///< An nvinfer1::ProfilingVerbosity.
  /// Beside each of `profiles`, or empty: the ranges of the elements of the shape inputs, which lie on the host.
  std::vector<Profile> shape_values;
  std::map<std::string, std::string> aliases;  ///< The input whose memory an output shares, by the output's name.
  std::map<std::string, int64_t> multiples;    ///< What a dimension is always a multiple of, by the dimension's name.
};

}  // namespace stoker::network
