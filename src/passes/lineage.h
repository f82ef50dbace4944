#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"
#include "ir/program.h"

namespace stoker::passes {

/// Which of the user's nodes reads which, noted before any rewrite.
///
/// A pattern swallows the nodes within it, such as an attention's scale and mask. Precision rules go by a node's
/// origins, so those names are given back only to the finished steps.
class Lineage {
 public:
  explicit Lineage(const ir::Graph& lowered);

  /// Lists each node that computes, and that no step lists, in the steps that list its reader.
  void complete(ir::Program& program) const;

 private:
  struct Link {
    std::vector<std::string> origins;
    bool computes = false;
    ir::Value reader = -1;  ///< The first.
  };

  std::vector<ir::Value> order_;
  std::vector<Link> links_;
};

}  // namespace stoker::passes
