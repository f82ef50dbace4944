// How types, constants and scalar operations are written in a kernel.
#pragma once

#include <string>
#include <vector>

#include "ir/expr.h"

namespace stoker::cuda {

/// The expression's arithmetic type, or i32 where its bounds allow.
const char* type_name(const ir::Expr& expr);

/// A constant or a symbol.
std::string spell_leaf(const ir::Expr& expr);

/// A scalar operation or a cast of `expr`'s kind, on operands that are already spelled.
std::string spell_operation(const ir::Expr& expr, std::vector<std::string> operands);

/// The function that joins two terms of a reduce.
std::string spell_combiner(const ir::Expr& reduction);

}  // namespace stoker::cuda
