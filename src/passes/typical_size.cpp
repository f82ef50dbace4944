#include "passes/typical_size.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <unordered_map>

#include "base/largest_level.h"
#include "ir/element_type.h"
#include "ir/levels.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Op;
using ir::Value;

// The estimate takes weights to be unrelated to what they multiply. In a trained network they are not, and the error
// compounds. So it is trusted for as many layers as a transformer has between norms, and later ones count only for
// what they gain beyond a factor.
constexpr int kTrustedLayers = 2;
constexpr double kForgivenGain = 4;

// A scale is chosen so that the peak fills the levels, which tells the size of what it quantises.
constexpr double kPeakOverTypical = 32;

double root_mean_square(const HostTensor& tensor) {
  constexpr int64_t kMostSamples = 4093;
  constexpr int64_t kStride = 2654435761;  // a prime, which keeps clear of the period of rows
  const int64_t count = tensor.count();
  if ((!is_real(tensor.dtype) && !ir::is_level_type(tensor.dtype)) || count == 0) return 1;
  const int64_t samples = std::min(count, kMostSamples);
  double sum = 0;
  for (int64_t sample = 0; sample < samples; ++sample) {
    const double element = ir::with_element_type(tensor.dtype, [&]<class T>(T stored) {
      std::memcpy(&stored, tensor.data.data() + sample * kStride % count * sizeof stored, sizeof stored);
      return scalar::convert<double>(stored);
    });
    if (std::isfinite(element)) sum += element * element;
  }
  return std::sqrt(sum / static_cast<double>(samples));
}

double derive(const Expr& expr, const std::unordered_map<Expr, double>& known) {
  if (const auto value = expr.real()) return std::isfinite(*value) ? std::abs(*value) : 0;
  if (const auto level = as_quantised(expr)) return known.at(level->steps);
  if (expr.args().empty() || (!is_real(expr.type()) && expr.op() != Op::add)) return 1;
  const double a = known.at(expr.args().front());
  const double b = known.at(expr.args().back());
  switch (expr.op()) {
    case Op::add:
    case Op::sub:
    case Op::max:
      return std::max(a, b);
    case Op::select:
      return std::max(known.at(expr.arg(1)), b);
    case Op::mul:
      return a * b;
    case Op::div:
      return b > 0 ? a / b : a;
    case Op::sqrt:
      return std::sqrt(a);
    case Op::min:
      return expr.arg(1).real() ? a : std::max(a, b);
    case Op::cast:
    case Op::neg:
    case Op::abs:
    case Op::gelu:
    case Op::reduce:
      return b;
    default:
      return 1;
  }
}

}  // namespace

void TypicalSizes::measure(Value value, const Ranges& bounds) {
  const ir::Node& node = graph_[value];
  Size size{.has_data = node.as<ir::Input>() != nullptr};
  for (const Value operand : node.operands) {
    size.has_data |= sizes_[operand].has_data;
    size.follows_a_norm |= sizes_[operand].follows_a_norm;
    size.layers = std::max(size.layers, sizes_[operand].layers);
  }
  if (const auto* constant = node.as<ir::Constant>()) {
    size.typical = root_mean_square(constant->tensor);
  } else if (const auto* map = node.as<ir::Map>()) {
    size.typical = of_formula(map->body, bounds);
  } else if (node.as<ir::Concat>()) {
    size.typical = (*this)[std::ranges::max(node.operands, {}, [&](Value part) { return (*this)[part]; })];
  } else if (node.as<ir::Norm>()) {
    size.layers = 0;
    size.follows_a_norm = true;
  } else if (const auto* softmax = node.as<ir::Softmax>()) {
    size = {1 / std::sqrt(std::max(1.0, most_elements({&node.shape[softmax->axis], 1}))), size.has_data};
  } else if (node.as<ir::Attention>()) {
    size.typical = (*this)[node.operands[2]];
  } else if (is_product(node)) {
    measure_product(node, size);
  }
  if (size.has_data && ir::is_level_type(node.dtype))
    size.typical = std::max(size.typical, largest_level(node.dtype) / kPeakOverTypical);
  sizes_[value] = size;
}

double TypicalSizes::of_formula(const Expr& body, const Ranges& bounds) const {
  std::unordered_map<Expr, double> known;
  visit(body, [&](const Expr& part) {
    const double typical = part.op() == Op::load && (is_real(part.type()) || ir::is_level_type(part.element()))
                               ? (*this)[part.id()]
                               : derive(part, known);
    known.emplace(part, std::min(typical, bounds.at(part).magnitude()));
  });
  return known.at(body);
}

void TypicalSizes::measure_product(const ir::Node& node, Size& size) const {
  const Size& a = sizes_[node.operands[0]];
  const Size& b = sizes_[node.operands[1]];

  const auto trusted = [](const Size& factor) {
    return factor.layers < kTrustedLayers ? factor.typical : std::max(1.0, factor.typical / kForgivenGain);
  };
  size.typical = trusted(a) * trusted(b) * std::sqrt(most_terms(graph_, node));
  if (const auto bias = bias_of(node)) size.typical = std::max(size.typical, (*this)[*bias]);
  if (a.has_data == b.has_data) return;
  size.is_branch = ++size.layers <= kTrustedLayers && size.follows_a_norm;
}

}  // namespace stoker::passes
