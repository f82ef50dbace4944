#pragma once

#include <span>
#include <utility>
#include <vector>

#include "cpu/interpreter/bytecode.h"
#include "ir/program.h"

namespace stoker::cpu {

/// A plain Group as bytecode: a nest of loops, with each subexpression in the outermost loop that can hold it.
struct Routine {
  struct Loop {
    int axis = -1;  ///< Of the domain; none if that has only one position.
    Register position = 0;
    Block body;
  };
  struct Constant {
    Register position = 0;
    uint64_t bits = 0;
  };

  ir::Shape domain;
  std::vector<Constant> constants;
  Block preamble;  ///< Runs once.
  /// Outermost first. A body runs when its position, or one further out, has changed. The last loop runs along the
  /// columns of strips.
  std::vector<Loop> loops;
  bool has_rows = false;  ///< Whether the loop before the last runs along their rows.
  std::vector<size_t> register_offsets;
  size_t register_bytes = 0;
  double cost = 0;  ///< Roughly, of one position of the domain, in instructions.
};

Routine compile_routine(const ir::Group& group);

/// Runs on all cores, if the work is worth it.
void run_routine(const Routine& routine, std::span<void* const> slots, std::span<const int64_t> symbols);

/// Runs on the calling thread, over one range of each axis of the domain.
void run_part(const Routine& routine, std::span<void* const> slots, std::span<const int64_t> symbols,
              std::span<const Range> box);

}  // namespace stoker::cpu
