// The function of each instruction, by type. The comments give the operands; those that address memory or count
// iterations are uniform integers unless they say otherwise.
#pragma once

#include "cpu/interpreter/bytecode.h"
#include "cpu/isa.h"
#include "ir/expr.h"

namespace stoker::cpu::instructions {

using Function = Instruction::Function;

/// A scalar operation on operands of `type`.
Function apply(ir::Op op, DType type, Isa isa);
/// Rounds or wraps to `element`. The result has its arithmetic type.
Function cast(DType from, DType element);
/// From a value to the bits of an `element`, and back.
Function encode(DType element);
Function decode(DType element);
/// Repeats a value that varies along `from` over both axes. A uniform one fills `immediate` lanes instead.
Function broadcast(DType type, Axes from, Isa isa);

/// The type in which a reduce keeps its total. Long f32 sums would lose their low digits in f32.
DType total_type(ir::Op combiner, DType type);
/// Combines the operand into the result, which keeps the axes in `immediate`.
Function accumulate(ir::Op combiner, DType type, Isa isa);

// Memory. `immediate` is the slot. Outside the slot, a load gives zero and a store does nothing. A store's value is
// its last operand.

/// (slot's count, base, row stride, column stride). The base may vary along the rows.
Function load_strided(DType element, Isa isa);
Function store_strided(DType element, Isa isa);
/// (slot's count, an offset for each lane)
Function load_gathered(DType element);
Function store_scattered(DType element);

/// The value of symbol `immediate`.
void read_symbol(const Instruction& instruction, const Frame& frame, const Strip& strip);
void read_clock(const Instruction& instruction, const Frame& frame, const Strip& strip);
/// Each lane's position on the instruction's one axis.
void positions(const Instruction& instruction, const Frame& frame, const Strip& strip);

// Loops over `body`.

/// (extent): the counter runs along the strip's columns, or along its rows.
void loop_along_columns(const Instruction& instruction, const Frame& frame, const Strip& strip);
void loop_along_rows(const Instruction& instruction, const Frame& frame, const Strip& strip);
/// (extent, counter): the strip stays as it is, and the counter is uniform.
void loop_in_steps(const Instruction& instruction, const Frame& frame, const Strip& strip);
/// (value, variable): takes the columns of a strip of one row in turn, with the position as a uniform variable, and
/// collects the uniform value of `immediate` bytes that the body makes.
void loop_over_lanes(const Instruction& instruction, const Frame& frame, const Strip& strip);

}  // namespace stoker::cpu::instructions
