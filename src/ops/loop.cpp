#include "ops/loop.h"

#include <algorithm>

#include "ir/flow.h"

namespace stoker::ops {
namespace {

/// Unrolled, a loop needs nothing of the host and fuses with its neighbours, but takes longer to build.
constexpr int64_t kMostUnrolled = 8;
/// A loop that carries a sequence can only be unrolled.
constexpr int64_t kMostUnrolledOfNeed = 1024;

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

Items repeated(Node& node, const Expr& most, const Items& initial, const LoopBody& body, const Expr& enter) {
  const auto wrap = [&](const ir::Values& values) {
    Items items;
    for (const ir::Value value : values) items.emplace_back(node.wrap(value));
    return items;
  };
  bool runs_all = proved(enter);
  Items results = wrap(ir::loop(
      node.graph(), enter, most, values_of(initial.tensors()), [&](const Expr& number, const ir::Values& carried) {
        const Iteration iteration = body(number, wrap(carried));
        runs_all = runs_all && proved(iteration.again);
        return ir::Iteration{iteration.again, values_of(iteration.carried.tensors()), values_of(iteration.rows)};
      }));
  if (!runs_all || most.bounds().high > ir::kMostBoundExtent) return results;
  for (Item& rows : std::span(results).subspan(initial.size())) {
    node.require_equal(as_tensor(rows).extent(0), maximum(most, 0), "the iterations done and those asked for");
    rows = as_tensor(rows).sliced(0, 0, maximum(most, 0));
  }
  return results;
}

}  // namespace

Items loop(Node& node, const Expr& most, const Items& initial, const LoopBody& body, const Expr& enter) {
  const bool can_repeat = holds_only_tensors(initial);
  const int64_t count = proved(enter) ? most.integer().value_or(0) : 0;
  if (count > 0 && count <= (can_repeat ? kMostUnrolled : kMostUnrolledOfNeed)) {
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
  if (!can_repeat)
    throw Undecided(
        fmt::format("it carries a sequence or an optional, so it must iterate from 1 to {} times, and that "
                    "number must not depend on data or on a dynamic shape",
                    kMostUnrolledOfNeed));
  return repeated(node, most, initial, body, enter);
}

Tensor stack(Node& node, std::vector<Tensor> parts, int axis) {
  for (Tensor& x : parts) x = x.reshaped(join({part(x.shape(), 0, axis), {1}, part(x.shape(), axis)}));
  return node.concat(parts, axis);
}

}  // namespace stoker::ops
