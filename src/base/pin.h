#pragma once

#include <optional>

#include "base/dtype.h"

namespace stoker {

/// The precision that one node of a network must have.
struct Pin {
  std::optional<DType> compute;  ///< What its products read.
  std::optional<DType> output;   ///< What its results are stored in.
  bool from_samples = false;     ///< It comes of an overflow that samples showed, and not of a rule.
};

}  // namespace stoker
