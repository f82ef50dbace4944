// The interpreter's instructions. Each works on a strip of elements, so that dispatch costs next to nothing.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace stoker::cpu {

/// The most elements in a strip: long enough to hide dispatch, short enough for registers to stay in the cache.
constexpr int kStripLanes = 256;

/// An offset in the register file. A varying value has an element for each lane there, and a uniform value just one.
using Register = uint32_t;

/// The positions from `first` on of the variable that runs along the lanes.
struct Strip {
  int64_t first = 0;
  int lanes = 1;
};

/// What one thread runs on.
struct Frame {
  std::byte* registers = nullptr;
  std::span<void* const> slots;
  std::span<const int64_t> symbols;

  template <class T>
  T* at(Register position) const {
    return reinterpret_cast<T*>(registers + position);
  }
  int64_t& integer(Register position) const { return *at<int64_t>(position); }
};

struct Instruction;
using Block = std::vector<Instruction>;

struct Instruction {
  using Function = void (*)(const Instruction&, const Frame&, Strip);

  Function function = nullptr;
  bool varying = false;  ///< If not, it runs on one lane.
  Register result = 0;
  std::array<Register, 4> operands{};
  int immediate = 0;
  Block body;  ///< Of a loop.
};

inline void run_block(const Block& block, const Frame& frame, Strip strip) {
  for (const Instruction& instruction : block)
    instruction.function(instruction, frame, instruction.varying ? strip : Strip{});
}

}  // namespace stoker::cpu
