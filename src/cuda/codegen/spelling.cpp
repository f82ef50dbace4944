#include "cuda/codegen/spelling.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ir/scalar.h"

namespace stoker::cuda {
namespace {

using ir::Expr;
using ir::Op;

bool fits_int(const Expr& expr) { return expr.type() == DType::i64 && expr.bounds().within(-INT32_MAX, INT32_MAX); }

// No operand, and no partial sum, may overflow.
bool computes_in_int(const Expr& expr) {
  const std::span operands = expr.args().subspan(expr.op() == Op::select ? 1 : 0);
  if (!std::ranges::all_of(operands, fits_int) || (expr.type() == DType::i64 && !fits_int(expr))) return false;
  int64_t most = 0;
  int64_t least = 0;
  for (const Expr& operand : operands) {
    most += std::max<int64_t>(operand.bounds().high, 0);
    least += std::min<int64_t>(operand.bounds().low, 0);
  }
  return expr.op() != Op::add || ir::Bounds{least, most}.within(-INT32_MAX, INT32_MAX);
}

}  // namespace

const char* type_name(const Expr& expr) { return fits_int(expr) ? "i32" : info(expr.type()).name; }

std::string spell_leaf(const Expr& expr) {
  if (expr.op() == Op::symbol && is_real(expr.type()))
    return fmt::format("bit_cast<f64>(arguments.symbols[{}])", expr.id());
  if (expr.op() == Op::symbol) return fmt::format("{}(arguments.symbols[{}])", type_name(expr), expr.id());
  if (const auto value = expr.real()) {
    if (expr.type() == DType::f64) return fmt::format("bit_cast<f64>({:#x}ULL)", scalar::bit_cast<uint64_t>(*value));
    const auto single = static_cast<float>(*value);
    return std::isfinite(single) ? fmt::format("{:.9e}F", single)
                                 : fmt::format("bit_cast<f32>({:#x}U)", scalar::bit_cast<uint32_t>(single));
  }
  const int64_t value = expr.integer().value_or(0);
  if (expr.type() == DType::boolean) return value != 0 ? "true" : "false";
  return fits_int(expr) ? std::to_string(value)
                        : fmt::format("{}({:#x}ULL)", type_name(expr), static_cast<uint64_t>(value));
}

std::string spell_operation(const Expr& expr, std::vector<std::string> operands) {
  const Op op = expr.op();
  if (op == Op::cast)
    return fmt::format("convert<{}>(convert<{}>({}))", type_name(expr), info(expr.element()).name, operands[0]);
  if (op == Op::clock) return "read_clock()";
  if (op == Op::encode) return fmt::format("scalar::encode(convert<{}>({}))", info(expr.element()).name, operands[0]);
  if (op == Op::decode)
    return fmt::format("convert<{}>(scalar::decode<{}>({}))", type_name(expr), info(expr.element()).name, operands[0]);
  const DType type = expr.args().back().type();
  if (type == DType::boolean && op != Op::select && op != Op::equal)
    return fmt::format("scalar::{}({})", name(op), fmt::join(operands, ", "));

  const bool in_int = computes_in_int(expr);
  if ((op == Op::floor_div || op == Op::mod) && type == DType::i64 && expr.arg(0).bounds().low >= 0 &&
      expr.arg(1).bounds().low > 0)
    return fmt::format("{0}({1}({2}) {3} {1}({4}))", type_name(expr), in_int ? "u32" : "u64", operands[0],
                       op == Op::mod ? '%' : '/', operands[1]);
  if ((in_int || is_real(type)) && (op == Op::add || op == Op::mul))
    return fmt::format("({})", fmt::join(operands, op == Op::add ? " + " : " * "));

  const std::string function = fmt::format("scalar::{}<{}>", name(op), in_int ? "i32" : info(type).name);
  while (operands.size() > 2 && op != Op::select) {
    operands[1] = fmt::format("{}({}, {})", function, operands[0], operands[1]);
    operands.erase(operands.begin());
  }
  const std::string call = fmt::format("{}({})", function, fmt::join(operands, ", "));
  return fits_int(expr) && !in_int ? "i32(" + call + ")" : call;
}

std::string spell_combiner(const Expr& reduction) {
  const std::string function = fmt::format("scalar::{}", name(reduction.combiner()));
  return reduction.type() == DType::boolean ? function : fmt::format("{}<{}>", function, type_name(reduction));
}

}  // namespace stoker::cuda
