#pragma once

#include <span>

#include "cpu/interpreter/routine.h"

namespace stoker::cpu {

/// Gives each of the routine's registers, whose sizes these are, a place in its file. A register that is
/// dead makes room for another, so that a long routine still works in the first-level cache.
void place_registers(Routine& routine, std::span<const size_t> bytes);

}  // namespace stoker::cpu
