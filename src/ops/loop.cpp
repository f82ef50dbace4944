#include "ops/loop.h"

#include <algorithm>

#include "ops/passage.h"

namespace stoker::ops {
namespace {

/// Unrolled, a loop needs nothing of the host and fuses with its neighbours, but takes longer to build.
constexpr int64_t kMostUnrolled = 8;
/// A sequence dissolves in a loop that is unrolled, and is copied in each iteration of any other.
constexpr int64_t kMostUnrolledWithSequence = 128;

bool holds_only_tensors(const Items& items) {
  return std::ranges::all_of(items, [](const Item& item) { return std::holds_alternative<Tensor>(item); });
}

ir::Values values_of(const std::vector<Tensor>& tensors) {
  ir::Values values;
  for (const Tensor& tensor : tensors) values.push_back(tensor.value());
  return values;
}

/// Nothing if an iteration leaves it to data whether another follows.
std::optional<Items> unrolled(Node& node, int64_t count, Items carried, const LoopBody& body) {
  std::vector<Sequence> stacks;
  for (int64_t number = 0; number < count; ++number) {
    Iteration iteration = body(number, carried);
    carried = std::move(iteration.carried);
    stacks.resize(iteration.rows.size());
    for (size_t k = 0; k < stacks.size(); ++k) stacks[k].push_back(iteration.rows[k]);
    if (iteration.again.is(0)) break;
    if (!proved(iteration.again) && number + 1 < count) return std::nullopt;
  }
  for (const Sequence& rows : stacks) carried.emplace_back(stack(node, rows, 0));
  return carried;
}

/// Tries again until the carried items' forms are wide enough for all iterations.
Items through_passage(Node& node, const Expr& most, const Items& initial, const LoopBody& body, const Expr& enter) {
  Passage passage(node);
  const auto iterate = [&](const Expr& number, const ir::Values& carried) {
    const Iteration iteration = body(number, passage.unpack(carried));
    return ir::Iteration{iteration.again, passage.pack(iteration.carried), values_of(iteration.rows)};
  };
  while (true) {
    try {
      return passage.unpack(ir::loop(node.graph(), enter, most, passage.pack(initial), iterate));
    } catch (const Passage::Widened&) {
      continue;
    }
  }
}

Items repeated(Node& node, const Expr& most, const Items& initial, const LoopBody& body, const Expr& enter) {
  bool runs_all = proved(enter);
  const auto watched = [&](const Expr& number, const Items& carried) {
    Iteration iteration = body(number, carried);
    runs_all = runs_all && proved(iteration.again);
    return iteration;
  };
  Items results = through_passage(node, most, initial, watched, enter);
  if (!runs_all || most.bounds().high > ir::kMostBoundExtent) return results;
  for (Item& rows : std::span(results).subspan(initial.size())) {
    node.require_equal(as_tensor(rows).extent(0), maximum(most, 0), "the iterations done and those asked for");
    rows = as_tensor(rows).sliced(0, 0, maximum(most, 0));
  }
  return results;
}

}  // namespace

Items loop(Node& node, const Expr& most, const Items& initial, const LoopBody& body, const Expr& enter) {
  const int64_t count = proved(enter) ? most.integer().value_or(0) : 0;
  if (count > 0 && count <= (holds_only_tensors(initial) ? kMostUnrolled : kMostUnrolledWithSequence)) {
    // Statements of an attempt that is given up would still run.
    const ir::Value first = node.graph().size();
    const ir::Flow before = node.graph().flow;
    const std::vector<ir::Guard> guards = node.graph().guards;
    if (auto results = unrolled(node, count, initial, body)) return *std::move(results);
    node.graph().flow.block = before.block;
    node.graph().flow.bound = before.bound;
    node.graph().guards = guards;
    node.graph().forget_twins_from(first);
  }
  return repeated(node, most, initial, body, enter);
}

Tensor stack(Node& node, std::vector<Tensor> parts, int axis) {
  for (Tensor& x : parts) x = x.reshaped(join({part(x.shape(), 0, axis), {1}, part(x.shape(), axis)}));
  return node.concat(parts, axis);
}

}  // namespace stoker::ops
