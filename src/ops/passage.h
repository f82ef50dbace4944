// How items pass out of a branch or round a loop, where the IR takes only a fixed list of tensors.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/flow.h"
#include "ops/node.h"

namespace stoker::ops {

/// Items that meet after a branch or in a loop differ in rank or in kind.
struct Divergence : Undecided {
  using Undecided::Undecided;
};

/// The form of some items. It starts as narrow as can be, and widens to fit those that it is shown.
class Passage {
 public:
  /// Thrown by `pack` when what it packed earlier no longer fits: the branch or loop must be built again.
  struct Widened {};

  /// Make it just before the branch or loop: extents that are found later are unknown outside.
  explicit Passage(Node& node) : node_(node), first_inner_symbol_(ir::symbol_count(node.graph())) {}

  ir::Values pack(const Items& items);
  /// Values beyond those of the items become tensors.
  Items unpack(const ir::Values& values) const;

 private:
  struct Form {
    enum class Kind { nothing, tensor, sequence };

    Kind kind = Kind::nothing;
    std::optional<std::vector<int>> ranks;  ///< Of each tensor. Nothing for a sequence that has to be packed.
    std::vector<Members> members;           ///< Of a sequence's tensors; joined into one once it is packed.

    bool operator==(const Form&) const = default;
  };

  Form form_of(const Item& item) const;
  /// Returns whether packing changes.
  static bool widen(Form& form, const Form& other);

  Node& node_;
  int first_inner_symbol_;
  std::optional<std::vector<Form>> forms_;
};

/// The items of one branch or the other. A branch that these shapes contradict becomes an error of the runs that take
/// it. Each may be called several times.
Items choose(Node& node, const Expr& condition, const std::function<Items()>& then,
             const std::function<Items()>& otherwise);

}  // namespace stoker::ops
