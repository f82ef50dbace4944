#pragma once

#include <functional>
#include <set>
#include <string>

#include "base/log.h"
#include "ir/graph.h"
#include "ir/program.h"
#include "ir/target.h"
#include "passes/pins.h"

namespace stoker::passes {

struct Options {
  ir::Target target;
  DType narrow_type = DType::f32;  ///< What f32 products may read and store: f32, f16 or bf16.
  bool tf32 = false;
  bool optimise = true;  ///< Without it, only what a device needs in order to run the graph is done.
  Log log;
  Pins pins;
  bool pins_are_preferences = false;  ///< Whether one that cannot be obeyed is only a warning.
  /// Hears why a network node's products, or its results, stay in f32.
  std::function<void(const std::string& node, const char* reason)> explain;
  std::set<std::string> calibrated;  ///< The network nodes whose weights are to be quantised as their activations are.
};

/// An output that lies in an input's memory. Both are positions.
struct Alias {
  int output = 0;
  int input = 0;
  std::string name;  ///< Of the output.
};

/// Runs every pass. The same graph and options always give the same program.
ir::Program compile(ir::Graph graph, const Options& options, std::span<const Alias> aliases = {});

}  // namespace stoker::passes
