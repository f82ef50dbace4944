#include "passes/range.h"

#include <cmath>
#include <cstring>
#include <vector>

#include "base/os.h"
#include "ir/elements.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Op;

Range times(Range a, Range b) {
  const auto product = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] =
      std::minmax({product(a.low, b.low), product(a.low, b.high), product(a.high, b.low), product(a.high, b.high)});
  return {low, high};
}

// An operand may hold an infinite fill that its range leaves out, and a maximum turns that into the other operand.
Range with_floor(Range result, const Expr& floor) {
  return std::isfinite(floor.real().value_or(INFINITY)) ? result.joined({*floor.real(), *floor.real()}) : result;
}

Range derive(const Expr& expr, const Ranges& known) {
  if (const auto value = expr.real()) return {*value, *value};
  if (expr.type() == DType::u64) return {0, 0x1p64};
  if (!is_real(expr.type())) return {static_cast<double>(expr.bounds().low), static_cast<double>(expr.bounds().high)};
  if (expr.op() == Op::symbol) return {};
  const Range a = known.at(expr.args().front());
  const Range b = known.at(expr.args().back());
  switch (expr.op()) {
    case Op::cast:
      return a;
    case Op::add:
      return {a.low + b.low, a.high + b.high};
    case Op::sub:
      if (expr.arg(1).op() == Op::floor && expr.arg(1).arg(0) == expr.arg(0)) return {0, 1};
      return {a.low - b.high, a.high - b.low};
    case Op::mul:
      return expr.arg(0) == expr.arg(1) ? Range{0, a.magnitude() * a.magnitude()} : times(a, b);
    case Op::div:
      return b.low > 0 || b.high < 0 ? times(a, {1 / b.high, 1 / b.low}) : Range{};
    case Op::min:
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::max:
      return with_floor({std::max(a.low, b.low), std::max(a.high, b.high)}, expr.arg(1));
    case Op::select:
      // A fill of minus infinity, as in a padded maximum, is stored exactly.
      return expr.arg(2).real() == -INFINITY ? known.at(expr.arg(1)) : known.at(expr.arg(1)).joined(b);
    case Op::neg:
      return {-a.high, -a.low};
    case Op::abs:
      return {0, a.magnitude()};
    case Op::floor:
    case Op::ceil:
    case Op::round:
      return {std::floor(a.low), std::ceil(a.high)};
    case Op::sqrt:
      return {std::sqrt(std::max(a.low, 0.0)), std::sqrt(std::max(a.high, 0.0))};
    case Op::exp:
      return {std::exp(a.low), std::exp(a.high)};
    case Op::log:
    case Op::log1p:
      return {-750, 750};  // every finite double's logarithm; an infinity is stored exactly
    case Op::sin:
    case Op::cos:
    case Op::tanh:
    case Op::erf:
      return {-1, 1};
    case Op::asin:
    case Op::acos:
    case Op::atan:
      return {-4, 4};
    case Op::sigmoid:
      return {0, 1};
    case Op::gelu:
      return {-1, std::max(a.high, 0.0)};
    case Op::reduce:
      if (expr.combiner() == Op::mul) return {};
      return expr.combiner() == Op::add ? times(b, {0, static_cast<double>(expr.extent().bounds().high)}) : b;
    default:
      return {};
  }
}

template <class Element>
Range range_of_elements(const HostTensor& tensor) {
  constexpr int64_t kChunk = int64_t{1} << 17;
  const int64_t count = tensor.count();
  if (count == 0) return {0, 0};
  std::vector<Range> chunks((count + kChunk - 1) / kChunk);
  os::parallel_for(std::ssize(chunks), [&](int64_t chunk) {
    float low = INFINITY;
    float high = -INFINITY;
    const std::byte* data = tensor.data.data();
    const int64_t end = std::min(count, (chunk + 1) * kChunk);
#pragma omp simd reduction(min : low) reduction(max : high)
    for (int64_t position = chunk * kChunk; position < end; ++position) {
      Element stored{};
      std::memcpy(&stored, data + position * sizeof stored, sizeof stored);
      const auto element = scalar::convert<float>(stored);
      low = element < low ? element : low;
      high = element > high ? element : high;
    }
    chunks[chunk] = {low, high};
  });
  Range range = chunks[0];
  for (const Range chunk : chunks) range = range.joined(chunk);
  return range;
}

}  // namespace

Range range_of(const HostTensor& tensor) {
  if (tensor.dtype == DType::f16) return range_of_elements<scalar::f16>(tensor);
  if (tensor.dtype == DType::bf16) return range_of_elements<scalar::bf16>(tensor);
  return tensor.dtype == DType::f32 ? range_of_elements<float>(tensor) : Range{};
}

Ranges ranges_in(const Expr& expr, const std::function<Range(int)>& loaded) {
  Ranges known;
  visit(expr, [&](const Expr& part) {
    const Range range = part.op() == Op::load && is_real(part.type()) ? loaded(part.id()) : derive(part, known);
    known.emplace(part, range.low <= range.high ? range : Range{});
  });
  return known;
}

}  // namespace stoker::passes
