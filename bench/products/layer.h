#pragma once

#include <string>

#include "ir/program.h"

namespace stoker::bench {

/// One product with a bias. Its result is the last slot.
struct Layer {
  std::string text;
  ir::Group group;

  /// Reads a line in the form of layers.txt.
  explicit Layer(const std::string& line);

  int64_t depth() const;
};

}  // namespace stoker::bench
