// Quantised numbers. A level is an element of a narrow type that stands for a multiple of some scale.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace stoker::ir {

/// Whether tensor cores multiply levels of this type.
inline bool is_level_type(DType dtype) { return dtype == DType::i8 || dtype == DType::u8 || dtype == DType::f8e4m3; }

/// `x`, confined to the finite range of `dtype`.
Expr saturate(const Expr& x, DType dtype);

/// The level of `dtype` that is nearest to `steps`, plus `zero`.
Expr quantised(const Expr& steps, DType dtype, const Expr& zero = 0);

struct Quantised {
  Expr steps;
  DType dtype;
  int64_t zero = 0;
};

/// The inverse of `quantised`, for f32 steps, a level type and a constant zero.
std::optional<Quantised> as_quantised(const Expr& level);
/// The same, of a Map's body.
std::optional<Quantised> as_quantised(const Node& node);

}  // namespace stoker::ir
