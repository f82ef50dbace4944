#pragma once

#include <map>
#include <string>

namespace stoker::cuda {

/// The most that a GPU can do in a second.
struct Peaks {
  double bytes = 0;
  /// By the precision of a product, such as "FP16"; "FP32" is without tensor cores. Empty for an unknown architecture.
  std::map<std::string, double> flops;
  std::string source;  ///< How they were worked out, for a reader.
};

Peaks peaks_of(int ordinal);

}  // namespace stoker::cuda
