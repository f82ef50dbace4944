// Sequences and optionals. Optionals, and sequences of known length, dissolve here and cost nothing.
#include "ops/sequence.h"

#include "ops/loop.h"
#include "ops/selection.h"
#include "ops/table.h"

namespace stoker::ops {
namespace {

Items one(const Item& item) { return Items(1, item); }

Expr position_from(Node& node, int input, const Expr& fallback) {
  const std::optional<Tensor> given = node.optional_input(input);
  return given ? to_integer(known_item(*given)) : fallback;
}

Items sequence_empty(Node& node) {
  node.disregard("dtype");  // the tensors that are put in have their own
  return one(Sequence{});
}

Items sequence_construct(Node& node) {
  common_type(node.inputs());
  return one(node.inputs());
}

Items sequence_length(Node& node) {
  return node.wrap(node.graph().literal(DType::i64, {}, {length_of(node.sequence(0))}));
}

Items sequence_at(Node& node) { return tensor_at(node, node.sequence(0), to_integer(known_item(node.input(1)))); }

Items sequence_insert(Node& node) {
  const Item sequence = node.sequence(0);
  return one(inserted(node, sequence, position_from(node, 2, length_of(sequence)), node.input(1)));
}

Items sequence_erase(Node& node) { return one(erased(node, node.sequence(0), position_from(node, 1, -1))); }

Items concat_from_sequence(Node& node) {
  const Item sequence = node.sequence(0);
  node.require(less(0, length_of(sequence)), "the sequence is empty");
  const bool stacks = node.flag("new_axis");
  const auto axis_for = [&](int64_t rank) { return wrap_axis(node.integer("axis"), rank + (stacks ? 1 : 0)); };
  if (const auto* tensors = std::get_if<Sequence>(&sequence)) {
    const int axis = axis_for(tensors->front().rank());
    return stacks ? stack(node, *tensors, axis) : node.concat(*tensors, axis);
  }
  const auto& packed = std::get<PackedSequence>(sequence);
  const int axis = axis_for(std::ssize(packed.members.extents));
  return (stacks ? packed.unsqueezed(node, axis) : packed).concatenated(node, axis);
}

/// Into parts of `length` elements, and then one of what is left.
Item split_evenly(Node& node, const Tensor& x, int axis, const Expr& length) {
  constexpr int64_t kMostListed = 1 << 12;
  node.require(less(0, length), "the parts' length must be positive");
  const Expr &extent = x.extent(axis), step = maximum(length, 1);
  const Expr count = ceil_div(extent, step);
  const auto length_at = [&](const Expr& k) { return minimum(step, extent - k * step); };
  if (!count.integer() || count.bounds().high > kMostListed)
    return PackedSequence::split(node, x, axis, vector_of(node, DType::i64, count, length_at),
                                 divisible(extent, step) ? std::optional(step) : std::nullopt);
  Exprs lengths;
  for (int64_t k = 0; k < count.bounds().high; ++k) lengths.push_back(length_at(k));
  return node.split(x, axis, lengths);
}

Item split_as_listed(Node& node, const Tensor& x, int axis, const Tensor& given) {
  STOKER_CHECK(given.rank() == 1, "'split' must be a scalar or a vector, but is {}", given.describe());
  if (given.extent(0).integer()) return node.split(x, axis, node.required_list("split", 1));
  const Tensor lengths = given.cast_to(DType::i64);
  // A negative length makes the total too large.
  const Expr total = sum(lengths.extent(0), [&](const Expr& k) {
    return select(in_range(lengths({k}), x.extent(axis) + 1), lengths({k}), x.extent(axis) + 1);
  });
  node.require_equal(bind_count(node, total, x.extent(axis)), x.extent(axis),
                     "the parts' total length and the input's");
  return PackedSequence::split(node, x, axis, lengths, std::nullopt);
}

Items split_to_sequence(Node& node) {
  const Tensor x = node.input(0);
  const int axis = x.axis(node.integer("axis", 0));
  const std::optional<Tensor> split = node.optional_input(1);
  const bool drops_axis = !node.flag("keepdims", true) && !split;
  Item parts = split && split->rank() > 0 ? split_as_listed(node, x, axis, *split)
                                          : split_evenly(node, x, axis, split ? to_integer(known_item(*split)) : 1);
  if (!drops_axis) return one(parts);
  if (const auto* packed = std::get_if<PackedSequence>(&parts)) return one(packed->squeezed(node, axis));
  for (Tensor& piece : std::get<Sequence>(parts))
    piece = piece.reshaped(join({part(x.shape(), 0, axis), part(x.shape(), axis + 1)}));
  return one(parts);
}

Items optional(Node& node) {
  node.disregard("type");
  return one(node.item(0));
}

Items optional_has_element(Node& node) {
  return node.wrap(
      node.graph().literal(DType::boolean, {}, {ir::truth(!std::holds_alternative<Nothing>(node.item(0)))}));
}

Items optional_get_element(Node& node) {
  STOKER_CHECK(!std::holds_alternative<Nothing>(node.item(0)), "the optional is empty");
  return one(node.item(0));
}

}  // namespace

Family sequence_operators() {
  return {
      {"ConcatFromSequence", concat_from_sequence},
      {"Identity", [](Node& node) { return one(node.item(0)); }},
      {"Optional", optional},
      {"OptionalGetElement", optional_get_element},
      {"OptionalHasElement", optional_has_element},
      {"SequenceAt", sequence_at},
      {"SequenceConstruct", sequence_construct},
      {"SequenceEmpty", sequence_empty},
      {"SequenceErase", sequence_erase},
      {"SequenceInsert", sequence_insert},
      {"SequenceLength", sequence_length},
      {"SplitToSequence", split_to_sequence},
  };
}

}  // namespace stoker::ops
