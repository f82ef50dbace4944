// Which nodes create an error, and which only inherit it.
#pragma once

#include <vector>

#include "accuracy/verify/bench.h"

namespace stoker::accuracy {

/// How a node fared in a build, beside the reference.
struct Record {
  int node = 0;
  double input_error = 0;
  double output_error = 0;
  double magnitude = 0;  ///< The largest that it reads or writes in the reference, masks aside.
  double output_magnitude = 0;
  bool is_clipped = false;  ///< An input passes the range that it is quantised to.

  double added_error() const { return output_error > input_error ? output_error - input_error : 0; }
};

struct Blame {
  std::vector<Record> records;  ///< Of the nodes that depend on the inputs, each after those that feed it.
  std::vector<Record> culprits;
  int inheritors = 0;
  bool is_overflow = false;  ///< It has been seen to go when what overflows in the reference is kept wide.
};

/// For a build whose `error` is past the tolerance.
Blame blame(const Bench& bench, const network::BuildOptions& options, double error, double tolerance);

}  // namespace stoker::accuracy
