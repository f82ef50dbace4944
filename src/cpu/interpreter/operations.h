// The scalar operations as types, for the loops over lanes to be instantiated with.
#pragma once

#include "cpu/interpreter/lanes.h"
#include "cpu/vector_math.h"

namespace stoker::cpu::instructions {

// The "operand types" column of STOKER_SCALAR_OPS.
namespace accepts {
template <class T>
constexpr bool any = true;
template <class T>
constexpr bool boolean = std::is_same_v<T, bool>;
template <class T>
constexpr bool number = !boolean<T>;
template <class T>
constexpr bool real = scalar::kReal<T>;
template <class T>
constexpr bool integer = number<T> && !real<T>;
}  // namespace accepts

// For f32, these overloads are a better match than scalar.h's templates.
namespace functions {
using namespace scalar;
using namespace vector_math;
}  // namespace functions

template <ir::Op kOp>
struct Operation;

#define STOKER_OPERATION(name, arity, types, result)                      \
  template <>                                                             \
  struct Operation<ir::Op::name> {                                        \
    static constexpr int kArity = arity;                                  \
    template <class T>                                                    \
    static constexpr bool kAccepts = accepts::types<T>;                   \
    static auto of(auto... values) { return functions::name(values...); } \
  };
STOKER_SCALAR_OPS(STOKER_OPERATION)
#undef STOKER_OPERATION

}  // namespace stoker::cpu::instructions
