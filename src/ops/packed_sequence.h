// Sequences whose length is known only when the engine runs.
#pragma once

#include <optional>
#include <vector>

#include "ops/tensor.h"

namespace stoker::ops {

class Node;

/// The type of a sequence's tensors, and each extent that they are known to share.
struct Members {
  DType dtype = DType::f32;
  std::vector<std::optional<Expr>> extents;

  static Members like(const Tensor& tensor);
  /// What holds of both. Throws if they differ in type or rank.
  Members joined(const Members& other) const;
  bool operator==(const Members&) const = default;
};

/// Each tensor is a strided view of one vector.
struct PackedSequence {
  Members members;
  Tensor elements;
  Tensor table;  ///< A row for each tensor: its offset, its extents and its strides.

  /// `members` must hold of the tensors.
  static PackedSequence of(Node& node, const std::vector<Tensor>& tensors, const Members& members);
  /// The consecutive parts of `x` along an axis. `length` is that of all the parts, if they are known to share it.
  static PackedSequence split(Node& node, const Tensor& x, int axis, const Tensor& lengths,
                              const std::optional<Expr>& length);

  const Expr& length() const { return table.extent(0); }
  /// The same tensors without an axis on which they all have the extent 1, or with such an axis added.
  PackedSequence squeezed(Node& node, int axis) const;
  PackedSequence unsqueezed(Node& node, int axis) const;

  // A position must be in range.
  Tensor at(Node& node, const Expr& position) const;
  PackedSequence inserted(Node& node, const Expr& position, const Tensor& tensor) const;
  PackedSequence erased(Node& node, const Expr& position) const;
  Tensor concatenated(Node& node, int axis) const;
};

}  // namespace stoker::ops
