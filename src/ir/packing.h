#pragma once

#include "ir/expr.h"

namespace stoker::ir {

/// Weights as unsigned levels of 4 or 8 bits, side by side along k, the earlier in the lower bits of a byte. Each block
/// of a column has a key: an f32 scale whose lowest byte is the zero level instead. A weight is (level - zero) * scale.
struct Packing {
  static constexpr int64_t kShortestBlock = 16;  ///< It divides every block.

  int bits = 4;
  int64_t block = kShortestBlock;  ///< It divides k.

  int per_byte() const { return 8 / bits; }
  static Expr key_of(const Expr& scale, const Expr& zero);
  /// The weight at `k`, given the byte and the key that cover it.
  Expr weight(const Expr& k, const Expr& byte, const Expr& key) const;
};

}  // namespace stoker::ir
