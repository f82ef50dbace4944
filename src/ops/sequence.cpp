#include "ops/sequence.h"

namespace stoker::ops {
namespace {

/// The position from the start, which is required to be below `end`.
Expr position_in(Node& node, const Item& sequence, const Expr& given, const Expr& end) {
  const Expr length = length_of(sequence);
  const Expr position = select(less(given, 0), given + length, given);
  node.require(end.is(0) ? ir::truth(false) : in_range(position, end),
               fmt::format("a sequence of {} tensors has no position {}", to_string(length), to_string(given)));
  return clamp(position, 0, maximum(end - 1, 0));
}

/// Null unless the sequence's length and the position are both known.
const Sequence* listed(const Item& sequence, const Expr& position) {
  return position.integer() ? std::get_if<Sequence>(&sequence) : nullptr;
}

/// A Sequence must not be empty.
PackedSequence packed(Node& node, const Item& sequence) {
  const auto* tensors = std::get_if<Sequence>(&sequence);
  if (tensors == nullptr) return std::get<PackedSequence>(sequence);
  Members members = Members::like(tensors->front());
  for (const Tensor& tensor : *tensors) members = members.joined(Members::like(tensor));
  return PackedSequence::of(node, *tensors, members);
}

}  // namespace

Tensor tensor_at(Node& node, const Item& sequence, const Expr& position) {
  const Expr at = position_in(node, sequence, position, length_of(sequence));
  if (const Sequence* tensors = listed(sequence, at)) return (*tensors)[at.bounds().low];
  return packed(node, sequence).at(node, at);
}

Item inserted(Node& node, const Item& sequence, const Expr& position, const Tensor& tensor) {
  const Expr at = position_in(node, sequence, position, length_of(sequence) + 1);
  const Sequence* tensors = listed(sequence, at);
  if (tensors == nullptr) return packed(node, sequence).inserted(node, at, tensor);
  Sequence longer = *tensors;
  longer.insert(longer.begin() + at.bounds().low, tensor);
  common_type(longer);
  return longer;
}

Item erased(Node& node, const Item& sequence, const Expr& position) {
  const Expr at = position_in(node, sequence, position, length_of(sequence));
  const Sequence* tensors = listed(sequence, at);
  if (tensors == nullptr) return packed(node, sequence).erased(node, at);
  Sequence shorter = *tensors;
  shorter.erase(shorter.begin() + at.bounds().low);
  return shorter;
}

}  // namespace stoker::ops
