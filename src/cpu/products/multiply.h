// The inner loops of every product on the CPU.
#pragma once

#include <cstdint>
#include <span>

#include "cpu/isa.h"
#include "cpu/products/streams.h"

namespace stoker::cpu {

/// The rows whose sums fill the vector registers.
constexpr int kRowsAtOnce = 6;
/// The vectors in each of those rows. They leave registers for one row of b and one element of a.
template <class Set>
constexpr int kMostVectors = Set::kRegisters / 8;

/// Some rows of a, times a panel of b. A row lies in segments, so that a convolution's is read from the image.
struct Multiplication {
  int64_t rows = 0;
  int64_t segments = 1;
  int64_t length = 0;               ///< The terms in each segment.
  const float* const* a = nullptr;  ///< [row, segment]
  int64_t a_pitch = 1;              ///< From one row's pointers to the next's.
  int64_t a_offset = 0;             ///< From such a pointer to the first term.
  int64_t a_step = 1;               ///< From term to term.
  const float* b = nullptr;         ///< [term, column], padded to whole vectors.
  int64_t columns = 0;
  float* sums = nullptr;  ///< [row, column], with room for whole vectors.
  int64_t sums_pitch = 0;
  bool adds = false;  ///< Whether it adds to the sums, or replaces them.
                      // Fetched into the cache meanwhile.
  std::span<const float> next_b;
  std::span<const Stream> streams;
};

struct Multiplier {
  using Function = void (*)(const Multiplication&);

  explicit Multiplier(Isa isa);

  int64_t padded(int64_t columns) const { return (columns + lanes - 1) / lanes * lanes; }

  int lanes = 0;   ///< Of a vector.
  int widest = 0;  ///< The most columns of a panel.
  Function dense = nullptr;
  /// Each segment is one term, and column c takes the element c further on.
  Function depthwise = nullptr;
};

}  // namespace stoker::cpu
