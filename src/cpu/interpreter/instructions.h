// The function of each instruction, by type. The comments give the operands; those that address memory or count
// iterations are uniform integers unless they say otherwise.
#pragma once

#include "cpu/interpreter/bytecode.h"
#include "ir/expr.h"

namespace stoker::cpu::instructions {

using Function = Instruction::Function;

/// A scalar operation on operands of `type`.
Function apply(ir::Op op, DType type);
/// Rounds or wraps to `element`. The result has its arithmetic type.
Function cast(DType from, DType element);
/// From a value to the bits of an `element`, and back.
Function encode(DType element);
Function decode(DType element);
/// Copies a uniform value to the first `immediate` lanes.
Function broadcast(DType type);

/// The type in which a reduce keeps its total. Long f32 sums would lose their low digits in f32.
DType total_type(ir::Op combiner, DType type);
/// Folds each lane of the operand into that lane of the result.
Function accumulate(ir::Op combiner, DType type);
/// Folds all the operand's lanes into the uniform result.
Function fold(ir::Op combiner, DType type);

// Memory. `immediate` is the slot. Outside the slot, a load gives zero and a store does nothing.

/// (slot's count, base, stride): a lane's offset is base + stride * position.
Function load_strided(DType element);
/// (slot's count, varying offsets)
Function load_gathered(DType element);
/// (slot's count, base, stride, value)
Function store_strided(DType element);
/// (slot's count, varying offsets, unused, value)
Function store_scattered(DType element);

/// The value of symbol `immediate`.
void read_symbol(const Instruction& instruction, const Frame& frame, Strip strip);
void read_clock(const Instruction& instruction, const Frame& frame, Strip strip);
/// Each lane's position.
void positions(const Instruction& instruction, const Frame& frame, Strip strip);

// Loops over `body`.

/// (extent): the counter runs along the lanes.
void loop_in_strips(const Instruction& instruction, const Frame& frame, Strip strip);
/// (extent, counter): the lanes stay as they are, and the counter is uniform.
void loop_in_steps(const Instruction& instruction, const Frame& frame, Strip strip);
/// (value, variable): takes the lanes in turn, with the position as a uniform variable, and collects the uniform value
/// of `immediate` bytes that the body makes.
void loop_over_lanes(const Instruction& instruction, const Frame& frame, Strip strip);

}  // namespace stoker::cpu::instructions
