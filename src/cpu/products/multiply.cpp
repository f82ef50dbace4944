#include "cpu/products/multiply.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/products/vectors.h"
#include "cpu/tasks.h"

namespace stoker::cpu {
namespace {

/// Brings memory into the second-level cache, a little with each term, so that no load waits for it later.
struct Prefetcher {
  uintptr_t address;
  int64_t step;

  void advance() {
    Stream::prefetch<false>(address);
    address += step;
  }
};

void fetch_streams(const Multiplication& m, Range rows) {
  for (const Stream& stream : m.streams)
    for (int64_t row = rows.first; row < rows.end(); ++row) stream.fetch(row);
}

/// Some rows of sums, in registers.
template <int kLanes, int kRows, int kVectors>
struct Sums {
  using F = Floats<kLanes>;
  using Row = typename F::Vector[kVectors];

  static void load(Row& row, const float* first) {
    for (int vector = 0; vector < kVectors; ++vector) F::load(row[vector], first + vector * kLanes);
  }

  void store(const Multiplication& m, float* first) {
    const int64_t pitch = m.sums_pitch;
    if (m.adds) {
      for (int row = 0; row < kRows; ++row) {
        Row earlier;
        load(earlier, first + row * pitch);
        for (int vector = 0; vector < kVectors; ++vector) rows[row][vector] += earlier[vector];
      }
    }
    for (int row = 0; row < kRows; ++row)
      for (int vector = 0; vector < kVectors; ++vector)
        F::store(rows[row][vector], first + row * pitch + vector * kLanes);
  }

  Row rows[kRows] = {};
};

template <int kLanes, int kRows, int kVectors>
void multiply_rows(const Multiplication& m, Range rows, Prefetcher& shared) {
  using S = Sums<kLanes, kRows, kVectors>;
  Prefetcher prefetcher = shared;
  for (int64_t first = rows.first; first < rows.end(); first += kRows) {
    fetch_streams(m, {first, kRows});
    S sums;
    const float* b = m.b;
    for (int64_t segment = 0; segment < m.segments; ++segment) {
      const float* a[kRows];
      for (int row = 0; row < kRows; ++row) a[row] = m.a[(first + row) * m.a_pitch + segment];
      const float* end = b + m.length * kVectors * kLanes;
      for (int64_t term = m.a_offset; b != end; term += m.a_step, b += kVectors * kLanes) {
        prefetcher.advance();
        typename S::Row weights;
        S::load(weights, b);
        for (int row = 0; row < kRows; ++row)
          for (int vector = 0; vector < kVectors; ++vector) sums.rows[row][vector] += a[row][term] * weights[vector];
      }
    }
    sums.store(m, m.sums + first * m.sums_pitch);
  }
  shared = prefetcher;
}

using RowsFunction = void (*)(const Multiplication&, Range, Prefetcher&);

/// By the number of vectors, and then of rows.
template <class Set, int... kCases>
constexpr auto rows_functions(std::integer_sequence<int, kCases...> /*cases*/) {
  return std::array<RowsFunction, sizeof...(kCases)>{
      Set::template run<multiply_rows<Set::kLanes, kCases % kRowsAtOnce + 1, kCases / kRowsAtOnce + 1>>...};
}

template <class Set>
void multiply_dense(const Multiplication& m) {
  static constexpr auto kFunctions =
      rows_functions<Set>(std::make_integer_sequence<int, kMostVectors<Set> * kRowsAtOnce>());
  const RowsFunction* by_rows = &kFunctions[(ceil_div(m.columns, Set::kLanes) - 1) * kRowsAtOnce];
  // A last pass of one row would take as long as one of four, so the passes are made equal.
  const int64_t passes = ceil_div(m.rows, kRowsAtOnce);
  const int64_t height = m.rows / passes;
  const int64_t in_taller_passes = m.rows % passes * (height + 1);

  const int64_t terms = std::max<int64_t>(passes * m.segments * m.length, 1);
  Prefetcher prefetcher{reinterpret_cast<uintptr_t>(m.next_b.empty() ? m.b : m.next_b.data()),
                        std::min(ceil_div(std::ssize(std::as_bytes(m.next_b)), terms), kCacheLine)};
  if (in_taller_passes != 0) by_rows[height](m, {0, in_taller_passes}, prefetcher);
  by_rows[height - 1](m, {in_taller_passes, m.rows - in_taller_passes}, prefetcher);
}

template <int kLanes, int kRows, int kVectors>
void multiply_pixels(const Multiplication& m, int64_t first_row, int64_t first_column, int64_t b_pitch) {
  using S = Sums<kLanes, kRows, kVectors>;
  if (first_column == 0) fetch_streams(m, {first_row, kRows});
  S sums;
  for (int64_t tap = 0; tap < m.segments; ++tap) {
    typename S::Row weights, pixel;
    S::load(weights, m.b + tap * b_pitch + first_column);
    for (int row = 0; row < kRows; ++row) {
      S::load(pixel, m.a[(first_row + row) * m.a_pitch + tap] + m.a_offset + first_column);
      for (int vector = 0; vector < kVectors; ++vector) sums.rows[row][vector] += pixel[vector] * weights[vector];
    }
  }
  sums.store(m, m.sums + first_row * m.sums_pitch + first_column);
}

/// Takes as many columns from `first` on as fill whole groups of vectors, and returns the first one left.
template <int kLanes, int kVectors>
int64_t multiply_channels(const Multiplication& m, int64_t first, int64_t b_pitch) {
  for (; first + kLanes * kVectors <= m.columns; first += kLanes * kVectors) {
    int64_t row = 0;
    for (; row + kRowsAtOnce <= m.rows; row += kRowsAtOnce)
      multiply_pixels<kLanes, kRowsAtOnce, kVectors>(m, row, first, b_pitch);
    for (; row < m.rows; ++row) multiply_pixels<kLanes, 1, kVectors>(m, row, first, b_pitch);
  }
  return first;
}

// The image is not padded, so the last columns take ever narrower vectors.
template <int kLanes>
void multiply_depthwise(const Multiplication& m) {
  const int64_t b_pitch = ceil_div(m.columns, kLanes) * kLanes;
  int64_t done = multiply_channels<kLanes, 2>(m, 0, b_pitch);
  done = multiply_channels<kLanes, 1>(m, done, b_pitch);
  done = multiply_channels<4, 1>(m, done, b_pitch);
  multiply_channels<1, 1>(m, done, b_pitch);
}

}  // namespace

Multiplier::Multiplier(Isa isa) {
  with_isa(isa, [&]<class Set>(Set) {
    lanes = Set::kLanes;
    widest = kMostVectors<Set> * lanes;
    dense = multiply_dense<Set>;
    depthwise = Set::template run<multiply_depthwise<Set::kLanes>>;
  });
}

}  // namespace stoker::cpu
