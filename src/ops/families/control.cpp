// Operators that run subgraphs.
#include <algorithm>

#include "ops/loop.h"
#include "ops/passage.h"
#include "ops/sequence.h"
#include "ops/table.h"

namespace stoker::ops {
namespace {

Expr truth_of(const Item& item) {
  const Expr condition = known_item(as_tensor(item));
  STOKER_CHECK(condition.type() == DType::boolean, "a condition must be BOOL, but is {}", as_tensor(item).describe());
  return condition;
}

Tensor scalar(Node& node, DType dtype, const Expr& value) {
  return node.wrap(node.graph().literal(dtype, {}, {value}));
}

Items items_from(Node& node, int first, int end) {
  Items items;
  for (int position = first; position < end; ++position) items.push_back(node.item(position));
  return items;
}

Items if_then_else(Node& node) {
  const Subgraph then = node.subgraph("then_branch");
  const Subgraph otherwise = node.subgraph("else_branch");
  const Expr condition = truth_of(node.input(0));
  if (condition.integer()) return (proved(condition) ? then : otherwise)({});
  return choose(node, condition, std::bind_front(then, Items()), std::bind_front(otherwise, Items()));
}

/// A body's results from `first` on: what it carries, and then its rows.
Iteration iteration_of(const Items& results, size_t first, size_t carried) {
  STOKER_CHECK(results.size() >= first + carried, "its body has {} outputs, and needs at least {}", results.size(),
               first + carried);
  const auto rows = results.begin() + static_cast<int>(first + carried);
  return {Items(rows - static_cast<int>(carried), rows), Items(rows, results.end()).tensors()};
}

Items general_loop(Node& node) {
  const Subgraph body = node.subgraph("body");
  const std::optional<Tensor> trips = node.optional_input(0);
  const std::optional<Tensor> condition = node.optional_input(1);
  STOKER_CHECK(trips || condition, "it has neither a trip count nor a condition, so it would never end");
  const Expr most = trips ? to_integer(known_item(*trips)) : INT64_MAX;
  const auto iterate = [&](const Expr& number, const Items& carried) {
    Items arguments{Item(scalar(node, DType::i64, number)), Item(scalar(node, DType::boolean, ir::truth(true)))};
    arguments.insert(arguments.end(), carried.begin(), carried.end());
    const Items results = body(arguments);
    Iteration iteration = iteration_of(results, 1, carried.size());
    if (condition) iteration.again = truth_of(results[0]);
    return iteration;
  };
  return loop(node, most, items_from(node, 2, node.input_count()), iterate,
              condition ? truth_of(*condition) : ir::truth(true));
}

/// Moves the first axis to `axis`.
Tensor with_first_axis_at(const Tensor& x, int axis) {
  std::vector<int64_t> order = axis_range(0, x.rank());
  std::rotate(order.begin(), order.begin() + 1, order.begin() + axis + 1);
  return x.transposed(order);
}

Tensor row_of(const Tensor& x, int axis, const Expr& position) {
  return x.sliced(axis, position, 1).reshaped(join({part(x.shape(), 0, axis), part(x.shape(), axis + 1)}));
}

/// An attribute with an entry for each of `count` tensors, all 0 by default.
Node::Ints per_tensor(Node& node, const std::string& name, size_t count) {
  Node::Ints entries = node.integers(name, Node::Ints(count));
  STOKER_CHECK(entries.size() == count, "'{}' has {} entries for {} tensors", name, entries.size(), count);
  return entries;
}

/// `inputs` are the states, and then `scanned` tensors.
Items scan_rows(Node& node, const Subgraph& body, const std::vector<Tensor>& inputs, int64_t scanned) {
  STOKER_CHECK(scanned > 0 && scanned <= std::ssize(inputs), "it scans {} of {} inputs", scanned, inputs.size());
  const Items states(inputs.begin(), inputs.end() - scanned);
  const std::span sources = std::span(inputs).last(scanned);
  const Node::Ints axes = per_tensor(node, "scan_input_axes", scanned);
  const Node::Ints backwards = per_tensor(node, node.opset() < 9 ? "directions" : "scan_input_directions", scanned);
  const Expr length = sources[0].extent(axes[0]);
  for (int k = 1; k < scanned; ++k) node.require_equal(sources[k].extent(axes[k]), length, "the scanned extents");

  Items results = loop(node, length, states, [&](const Expr& number, const Items& carried) {
    const Expr step = minimum(number, maximum(length - 1, 0));
    node.require(less(0, length), "there is no row to scan");
    Items arguments = carried;
    for (int k = 0; k < scanned; ++k)
      arguments.emplace_back(row_of(sources[k], sources[k].axis(axes[k]), backwards[k] ? length - 1 - step : step));
    return iteration_of(body(arguments), 0, carried.size());
  });

  const std::span stacks = std::span(results).subspan(states.size());
  const Node::Ints stack_axes = per_tensor(node, "scan_output_axes", stacks.size());
  const Node::Ints prepends = per_tensor(node, "scan_output_directions", stacks.size());
  for (size_t k = 0; k < stacks.size(); ++k) {
    const Tensor rows = as_tensor(stacks[k]);
    stacks[k] = with_first_axis_at(prepends[k] ? rows.reversed(0) : rows, rows.axis(stack_axes[k]));
  }
  return results;
}

/// Before opset 9, every tensor has a batch axis in front.
Items scan(Node& node) {
  const Subgraph body = node.subgraph("body");
  const int64_t scanned = node.integer("num_scan_inputs");
  if (node.opset() >= 9) return scan_rows(node, body, node.inputs(), scanned);
  const std::vector<Tensor> batched = items_from(node, 1, node.input_count()).tensors();
  const Expr batch = node.input(1).extent(0);
  for (const Tensor& x : batched) node.require_equal(x.extent(0), batch, "the batch extents");
  return loop(node, batch, {}, [&](const Expr& number, const Items&) {
    node.require(less(0, batch), "there is no row to scan");
    std::vector<Tensor> inputs;
    for (const Tensor& x : batched) inputs.push_back(row_of(x, 0, minimum(number, maximum(batch - 1, 0))));
    return Iteration{{}, scan_rows(node, body, inputs, scanned).tensors()};
  });
}

Items sequence_map(Node& node) {
  const Subgraph body = node.subgraph("body");
  const Items inputs = items_from(node, 0, node.input_count());
  const Expr length = length_of(node.sequence(0));
  const auto map_one = [&](const Expr& position, Items results) {
    Items arguments = inputs;
    for (Item& input : arguments) {
      if (std::holds_alternative<Tensor>(input)) continue;
      STOKER_CHECK(!std::holds_alternative<Nothing>(input), "an input is missing");
      node.require_equal(length_of(input), length, "the lengths of the sequences");
      input = tensor_at(node, input, position);
    }
    const std::vector<Tensor> mapped = body(arguments).tensors();
    STOKER_CHECK(mapped.size() == results.size(), "it has {} outputs, and its body {}", results.size(), mapped.size());
    for (size_t k = 0; k < mapped.size(); ++k)
      results[k] = inserted(node, results[k], length_of(results[k]), mapped[k]);
    return Iteration{results};
  };
  const Items empty(node.output_count(), Sequence{});
  return length.is(0) ? empty : loop(node, length, empty, map_one);
}

}  // namespace

Family control_operators() {
  return {{"If", if_then_else}, {"Loop", general_loop}, {"Scan", scan}, {"SequenceMap", sequence_map}};
}

}  // namespace stoker::ops
