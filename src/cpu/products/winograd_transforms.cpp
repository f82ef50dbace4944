#include "cpu/products/winograd_transforms.h"

#include "cpu/products/vectors.h"

namespace stoker::cpu::winograd {
namespace {

// The points are 0, ±kA, ±kB and infinity. These lose less to rounding than ±1 and ±2.
constexpr float kA = 0.625F, kB = 1.5F;
constexpr float kAA = kA * kA, kBB = kB * kB;

struct OfWeights {
  static constexpr int kFrom = 3, kTo = kInputs;
  template <class V>
  static void along(const V* g, V* u) {
    constexpr float kScaleA = 1 / (2 * kAA * (kAA - kBB)), kScaleB = 1 / (2 * kBB * (kBB - kAA));
    u[0] = g[0] * (1 / (kAA * kBB));
    u[1] = (g[0] + kAA * g[2] + kA * g[1]) * kScaleA;
    u[2] = (g[0] + kAA * g[2] - kA * g[1]) * kScaleA;
    u[3] = (g[0] + kBB * g[2] + kB * g[1]) * kScaleB;
    u[4] = (g[0] + kBB * g[2] - kB * g[1]) * kScaleB;
    u[5] = g[2];
  }
};

struct OfInputs {
  static constexpr int kFrom = kInputs, kTo = kInputs;
  template <class V>
  static void along(const V* d, V* v) {
    const V even_a = d[4] - kBB * d[2], odd_a = d[3] - kBB * d[1];
    const V even_b = d[4] - kAA * d[2], odd_b = d[3] - kAA * d[1];
    v[0] = d[4] - (kAA + kBB) * d[2] + kAA * kBB * d[0];
    v[1] = even_a + kA * odd_a;
    v[2] = even_a - kA * odd_a;
    v[3] = even_b + kB * odd_b;
    v[4] = even_b - kB * odd_b;
    v[5] = d[5] - (kAA + kBB) * d[3] + kAA * kBB * d[1];
  }
};

struct OfOutputs {
  static constexpr int kFrom = kInputs, kTo = kOutputs;
  template <class V>
  static void along(const V* m, V* y) {
    const V even_a = m[1] + m[2], odd_a = m[1] - m[2];
    const V even_b = m[3] + m[4], odd_b = m[3] - m[4];
    y[0] = m[0] + even_a + even_b;
    y[1] = kA * odd_a + kB * odd_b;
    y[2] = kAA * even_a + kBB * even_b;
    y[3] = m[5] + kAA * kA * odd_a + kBB * kB * odd_b;
  }
};

/// Along both axes of a square of vectors. `from` and `to` give the address of a row and column.
template <class Transform, int kLanes>
void transform(const auto& from, const auto& to) {
  using F = Floats<kLanes>;
  typename F::Vector halfway[Transform::kTo][Transform::kFrom], given[Transform::kFrom], made[Transform::kTo];
  for (int column = 0; column < Transform::kFrom; ++column) {
    for (int row = 0; row < Transform::kFrom; ++row) F::load(given[row], from(row, column));
    Transform::along(given, made);
    for (int row = 0; row < Transform::kTo; ++row) halfway[row][column] = made[row];
  }
  for (int row = 0; row < Transform::kTo; ++row) {
    Transform::along(halfway[row], made);
    for (int column = 0; column < Transform::kTo; ++column) F::store(made[column], to(row, column));
  }
}

template <int kLanes>
void transform_weights(Planes taps, Planes points, int64_t count) {
  for (int64_t k = 0; k < count; k += kLanes)
    transform<OfWeights, kLanes>([&](int y, int x) { return taps[y * 3 + x] + k; },
                                 [&](int y, int x) { return points[y * kInputs + x] + k; });
}

template <int kLanes>
void transform_inputs(const float* const* pixels, Planes points, int64_t count, float& energy) {
  using F = Floats<kLanes>;
  typename F::Vector squares[kInputs] = {};
  for (int64_t k = 0; k < count; k += kLanes) {
    const auto pixel = [&](int y, int x) {
      typename F::Vector value;
      F::load(value, pixels[y * kInputs + x] + k);
      squares[y] += value * value;
      return pixels[y * kInputs + x] + k;
    };
    transform<OfInputs, kLanes>(pixel, [&](int y, int x) { return points[y * kInputs + x] + k; });
  }
  for (int y = 1; y < kInputs; ++y) squares[0] += squares[y];
  float total = 0;
  for (int lane = 0; lane < kLanes; ++lane) total += squares[0][lane];
  energy = total;
}

template <int kLanes>
void transform_outputs(Planes points, Planes lines, int64_t count, bool& finite) {
  using F = Floats<kLanes>;
  typename F::Vector zeros{};
  for (int64_t k = 0; k < count; k += kLanes) {
    const auto pixel = [&](int y, int x) { return lines[y] + x * count + k; };
    transform<OfOutputs, kLanes>([&](int y, int x) { return points[y * kInputs + x] + k; }, pixel);
    for (int y = 0; y < kOutputs; ++y) {
      typename F::Vector sums[kOutputs];
      for (int x = 0; x < kOutputs; ++x) F::load(sums[x], pixel(y, x));
      zeros += ((sums[0] + sums[1]) + (sums[2] + sums[3])) * 0.0F;
    }
  }
  for (int lane = 0; lane < kLanes; ++lane) finite &= zeros[lane] == 0;
}

}  // namespace

Transforms::Transforms(Isa isa) {
  with_isa(isa, [&]<class Set>(Set) {
    weights = Set::template run<transform_weights<Set::kLanes>>;
    inputs = Set::template run<transform_inputs<Set::kLanes>>;
    outputs = Set::template run<transform_outputs<Set::kLanes>>;
  });
}

}  // namespace stoker::cpu::winograd
