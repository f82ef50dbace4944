#include "ir/packing.h"

namespace stoker::ir {

Expr Packing::key_of(const Expr& scale, const Expr& zero) {
  return (cast(encode(scale, DType::f32), DType::u32) + 128) / 256 * 256 + zero;
}

Expr Packing::weight(const Expr& k, const Expr& byte, const Expr& key) const {
  const Expr level = apply(Op::shift_right, {byte, k % per_byte() * bits});
  const Expr steps = apply(Op::bit_and, {level, (1 << bits) - 1}) - key % 256;
  return cast(steps, DType::f32) * decode(key / 256 * 256, DType::f32);
}

}  // namespace stoker::ir
