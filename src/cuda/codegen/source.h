// The generated pieces that a kernel's source is assembled from.
#pragma once

#include <string>

#include "ir/program.h"

namespace stoker::cuda {

/// One more than the greatest symbol id in the Group.
int symbol_count(const ir::Group& group);

/// Includes cuda/kernels/common.cuh, opens its namespaces, and defines the kernel's one parameter:
///
///     struct Arguments {
///       TensorMap maps[tensor_maps];  // if there are any
///       f16* slot0; f32* slot1; ...   // one for each slot, of its type
///       void* workspace;
///       u64 backwards;                // as in plan::Arguments
///       i64 symbols[symbol_count];    // if there are any
///     };
std::string print_prelude(const ir::Group& group, int tensor_maps = 0);

/// A C++ expression for a size, in terms of a variable named `arguments`. It is a literal if the size is constant, and
/// an int if the size's bounds allow.
std::string print_size(const ir::Expr& size);

/// The greatest power of two, up to `most`, that divides a Product's number of columns.
int epilogue_width(const ir::Group& group, int most = 8);

/// A Product's stores, for `width` adjacent columns from a multiple of `width` on. The position must be in the domain.
/// The loads stand apart so that a kernel can issue them early.
///
///     struct Epilogue {
///       static constexpr int kWidth;
///       static constexpr bool kHasOperands;
///       struct Constants;  // what depends on no row and reads only constant slots, such as a bias
///       struct Operands;   // the other loads, such as a residual, still in their stored type
///       static Constants load_constants(const Arguments&, int batch, int column);
///       static Operands load_operands(const Arguments&, int batch, int row, int column);
///       static void store(const Arguments&, int batch, int row, int column, const Constants&, const Operands&,
///                         const float (&sums)[kWidth]);
///     };
std::string print_epilogue(const ir::Group& group, int width);

}  // namespace stoker::cuda
