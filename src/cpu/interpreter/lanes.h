// What the instructions' loops over lanes have in common.
#pragma once

#include <type_traits>

#include "cpu/elements.h"
#include "cpu/interpreter/instructions.h"

namespace stoker::cpu::instructions {

/// Compilers vectorise loops over bytes, but not over bools.
template <class T>
using Lane = std::conditional_t<std::is_same_v<T, bool>, scalar::u8, T>;

/// Nearly all the time goes on f32, so only its loops are compiled for each instruction set.
template <class T, Function kFunction>
Function widest(Isa isa) {
  if constexpr (std::is_same_v<T, scalar::f32>)
    return compiled_for<kFunction>(isa);
  else
    return kFunction;
}

}  // namespace stoker::cpu::instructions
