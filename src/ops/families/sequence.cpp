// Sequences and optionals. They dissolve here, so these operators cost nothing when the engine runs.
#include "ops/loop.h"
#include "ops/table.h"

namespace stoker::ops {
namespace {

Items one(const Item& item) { return Items(1, item); }

/// Input `input` as a position from 0 to `last`, which it is by default. A negative one counts from the end.
int64_t position_in(Node& node, const Sequence& sequence, int input, int64_t last) {
  const std::optional<Tensor> given = node.optional_input(input);
  const int64_t named = given ? known(known_item(*given), "the position") : last;
  const int64_t position = given && named < 0 ? named + std::ssize(sequence) : named;
  STOKER_CHECK(position >= 0 && position <= last, "a sequence of {} tensors has no position {}", sequence.size(),
               named);
  return position;
}

Items sequence_empty(Node& node) {
  node.disregard("dtype");  // the tensors that are put in have their own
  return one(Sequence{});
}

Items sequence_construct(Node& node) {
  common_type(node.inputs());
  return one(node.inputs());
}

Items sequence_length(Node& node) { return node.wrap(node.graph().literal(DType::i64, {}, {node.sequence(0).size()})); }

/// Among tensors of one shape, the position may come from data or from a loop.
Items sequence_at(Node& node) {
  const Sequence sequence = node.sequence(0);
  const Expr count = sequence.size();
  const Expr position = known_item(node.input(1));
  if (position.integer()) return sequence[position_in(node, sequence, 1, std::ssize(sequence) - 1)];
  node.require(both(less_equal(-count, position), less(position, count)), "the sequence has no such position");
  STOKER_CHECK(!sequence.empty(), "the sequence is empty");
  return stack(node, sequence, 0).sliced(0, confine(position, count), 1).reshaped(sequence[0].shape());
}

Items sequence_insert(Node& node) {
  Sequence sequence = node.sequence(0);
  sequence.insert(sequence.begin() + position_in(node, sequence, 2, std::ssize(sequence)), node.input(1));
  common_type(sequence);
  return one(sequence);
}

Items sequence_erase(Node& node) {
  Sequence sequence = node.sequence(0);
  sequence.erase(sequence.begin() + position_in(node, sequence, 1, std::ssize(sequence) - 1));
  return one(sequence);
}

Items concat_from_sequence(Node& node) {
  const Sequence sequence = node.sequence(0);
  STOKER_CHECK(!sequence.empty(), "the sequence is empty");
  const int64_t axis = node.integer("axis");
  if (node.flag("new_axis")) return stack(node, sequence, wrap_axis(axis, sequence[0].rank() + 1));
  return node.concat(sequence, sequence[0].axis(axis));
}

/// Parts of `length` elements, and then one of what is left.
Exprs even_lengths(const Expr& extent, const Expr& length) {
  constexpr int64_t kMostParts = 1 << 16;
  const int64_t count = known(ceil_div(extent, length), "the number of parts");
  STOKER_CHECK(count <= kMostParts, "it makes {} parts, and at most {} are supported", count, kMostParts);
  Exprs lengths;
  for (int64_t k = 0; k < count; ++k) lengths.push_back(minimum(length, extent - k * length));
  return lengths;
}

Items split_to_sequence(Node& node) {
  const Tensor x = node.input(0);
  const int axis = x.axis(node.integer("axis", 0));
  const std::optional<Tensor> split = node.optional_input(1);
  const bool drops_axis = !node.flag("keepdims", true) && !split;
  const Exprs lengths = split && split->rank() > 0 ? node.required_list("split", 1)
                                                   : even_lengths(x.extent(axis), split ? known_item(*split) : 1);
  Sequence parts = node.split(x, axis, lengths);
  if (drops_axis)
    for (Tensor& piece : parts) piece = piece.reshaped(join({part(x.shape(), 0, axis), part(x.shape(), axis + 1)}));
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
