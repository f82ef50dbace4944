// The interpreter's instructions. Each works on a strip of elements, so that dispatch costs next to nothing.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "cpu/tasks.h"

namespace stoker::cpu {

/// The most elements in a strip: enough to hide dispatch, few enough for registers to stay in the cache.
constexpr int kStripLanes = 1024;
constexpr int kStripRows = 64;

/// The positions of two variables. A strip of short rows has several, so that it is no smaller than one of a long row.
struct Strip {
  Range rows;
  Range columns;

  int64_t lanes() const { return rows.count * columns.count; }
};

inline int64_t rows_in_a_strip(int64_t columns) { return std::min<int64_t>(kStripRows, kStripLanes / columns); }

/// The axes of a strip that a value varies along, as bits. Its register has a lane for each position on those, in
/// row-major order.
using Axes = uint8_t;
constexpr Axes kUniform = 0, kAlongRows = 1, kAlongColumns = 2, kAlongBoth = 3;

using Register = uint32_t;

/// What one thread runs on.
struct Frame {
  std::byte* file = nullptr;
  std::span<const size_t> offsets;  ///< Of each register's own place in the file.
  std::byte** addresses = nullptr;  ///< Where its value is: a load that finds its lanes in order leaves them there.
  std::span<void* const> slots;
  std::span<const int64_t> symbols;

  template <class T>
  T* at(Register number) const {
    return reinterpret_cast<T*>(addresses[number]);
  }
  int64_t& integer(Register number) const { return *at<int64_t>(number); }
};

struct Instruction;
using Block = std::vector<Instruction>;

struct Instruction {
  using Function = void (*)(const Instruction&, const Frame&, const Strip&);

  Function function = nullptr;
  Axes axes = kUniform;  ///< Along the others, it sees a strip of one position.
  Register result = 0;
  std::array<Register, 5> operands{};
  int immediate = 0;
  bool base_per_row = false;  ///< Of a strided access.
  Block body;                 ///< Of a loop.
};

inline void run_block(const Block& block, const Frame& frame, const Strip& strip) {
  const std::array<Strip, 4> seen{Strip{}, Strip{strip.rows, {}}, Strip{{}, strip.columns}, strip};
  for (const Instruction& instruction : block) instruction.function(instruction, frame, seen[instruction.axes]);
}

}  // namespace stoker::cpu
