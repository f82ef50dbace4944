// A graph with statements, cut where the host must look. Each segment is an ordinary graph, for the ordinary passes.
#pragma once

#include <vector>

#include "ir/program.h"

namespace stoker::ir {

/// Between segments, a tensor lies in a place. The values in a script's statements are places, and a load has one
/// index: the offset.
struct Script {
  struct Segment {
    std::vector<Value> inputs, outputs;  ///< Places.
    std::vector<int> symbols;            ///< The script's number for each of the segment's own.
  };

  std::vector<Statement> statements;
  /// The last follows the statements. It has no places for outputs, as it writes the caller's.
  std::vector<Segment> segments;
  std::vector<Value> inputs;  ///< The places that are the caller's inputs.
  std::vector<TensorType> outputs;
  std::vector<Guard> guards;  ///< Those that the inputs' shapes decide.
  int given_symbols = 0;
  int symbol_count = 0;
  int place_count = 0;
};

struct Cut {
  Script script;
  std::vector<Graph> graphs;  ///< Of each segment.
};

/// Each node is computed once, in the first segment of its own block that needs it.
Cut cut(Graph graph);

}  // namespace stoker::ir
