// What a network's tensor id may stand for while it is lowered. Only tensors reach the IR.
#pragma once

#include <variant>
#include <vector>

#include "ops/packed_sequence.h"
#include "ops/tensor.h"

namespace stoker::ops {

/// Its length is known when the engine is built.
using Sequence = std::vector<Tensor>;
/// An optional that holds nothing. One that holds something is that thing.
struct Nothing {};

using Item = std::variant<Nothing, Tensor, Sequence, PackedSequence>;

/// Throws if it is not one.
const Tensor& as_tensor(const Item& item);

/// Of either kind of sequence.
Expr length_of(const Item& sequence);

struct Items : std::vector<Item> {
  using std::vector<Item>::vector;
  // NOLINTBEGIN(google-explicit-constructor)
  Items(const Tensor& only) : std::vector<Item>{only} {}
  Items(const std::vector<Tensor>& tensors) : std::vector<Item>(tensors.begin(), tensors.end()) {}
  // NOLINTEND(google-explicit-constructor)

  /// Throws unless all are tensors.
  std::vector<Tensor> tensors() const;
};

}  // namespace stoker::ops
