#pragma once

#include <optional>
#include <string>
#include <vector>

#include "accuracy/verify/blame.h"

namespace stoker::accuracy {

/// Nodes to keep in a wider type.
struct Fix {
  std::vector<std::string> nodes;
  DType type = DType::f32;

  network::BuildOptions applied_to(network::BuildOptions options) const;
};

/// A small fix that has been seen to bring the error within the tolerance, if there is any.
std::optional<Fix> find_fix(const Bench& bench, const network::BuildOptions& options, const Blame& blame,
                            double tolerance, const Log& log);

}  // namespace stoker::accuracy
