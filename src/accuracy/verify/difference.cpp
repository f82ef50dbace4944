#include "accuracy/verify/difference.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "accuracy/runner.h"

namespace stoker::accuracy {
namespace {

constexpr Difference kUnlike{INFINITY, 0};

}  // namespace

bool is_fill(double value) { return std::abs(value) >= 1e30; }

Difference difference(std::span<const double> got, std::span<const double> wanted) {
  if (got.size() != wanted.size()) return kUnlike;
  Difference found;
  double largest = 0, scale = 0, dot = 0, got_squares = 0, wanted_squares = 0;
  for (size_t position = 0; position < got.size(); ++position) {
    const double a = got[position];
    const double b = wanted[position];
    if (std::isnan(b) || is_fill(b)) {
      if (std::isnan(b) ? !std::isnan(a) : !(a == b || (is_fill(a) && a * b > 0))) largest = INFINITY;
    } else if (!std::isfinite(a)) {
      ++found.not_finite;
      largest = INFINITY;
    } else {
      largest = std::max(largest, std::abs(a - b));
      scale = std::max(scale, std::abs(b));
      dot += a * b;
      got_squares += a * a;
      wanted_squares += b * b;
    }
  }
  if (largest == 0) return found;
  const double lengths = std::sqrt(got_squares * wanted_squares);
  found.error = scale > 0 ? largest / scale : largest;
  found.cosine = lengths > 0 && found.not_finite == 0 ? dot / lengths : 0;
  return found;
}

Difference difference(const HostTensor& got, const HostTensor& wanted) {
  if (got.shape != wanted.shape) return kUnlike;
  const std::vector<double> a = to_doubles(got);
  const std::vector<double> b = to_doubles(wanted);
  Difference found = difference(a, b);
  if (!is_real(got.dtype) && !a.empty())
    found.error = std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(), std::not_equal_to()) /
                  static_cast<double>(a.size());
  return found;
}

}  // namespace stoker::accuracy
