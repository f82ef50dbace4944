#include <utility>

#include "cpu/interpreter/operations.h"

namespace stoker::cpu::instructions {
namespace {

template <class Operation, class... Operands, size_t... kPositions>
void map_lanes(const Instruction& instruction, const Frame& frame, int64_t lanes, std::index_sequence<kPositions...>) {
  using Result = decltype(Operation::of(Operands{}...));
  [lanes](Lane<Result>* __restrict result, const Lane<Operands>*... operands) {
    for (int64_t lane = 0; lane < lanes; ++lane) result[lane] = Operation::of(static_cast<Operands>(operands[lane])...);
  }(frame.at<Lane<Result>>(instruction.result), frame.at<Lane<Operands>>(instruction.operands[kPositions])...);
}

template <class Operation, class... Operands>
void map(const Instruction& instruction, const Frame& frame, const Strip& strip) {
  map_lanes<Operation, Operands...>(instruction, frame, strip.lanes(), std::index_sequence_for<Operands...>());
}

template <class Operation>
Function map_for(DType type, Isa isa) {
  return with_arithmetic_type(type, [&]<class T>(T) -> Function {
    if constexpr (!Operation::template kAccepts<T>)
      return nullptr;
    else if constexpr (Operation::kArity == 1)
      return widest<T, map<Operation, T>>(isa);
    else if constexpr (Operation::kArity == 2)
      return widest<T, map<Operation, T, T>>(isa);
    else
      return widest<T, map<Operation, bool, T, T>>(isa);
  });
}

template <class Element>
struct Cast {
  static auto of(auto value) { return scalar::convert<Arithmetic<Element>>(scalar::convert<Element>(value)); }
};

template <class Element>
struct Encode {
  static auto of(auto value) { return scalar::encode(scalar::convert<Element>(value)); }
};

template <class Element>
struct Decode {
  static auto of(scalar::u64 bits) { return scalar::convert<Arithmetic<Element>>(scalar::decode<Element>(bits)); }
};

}  // namespace

Function apply(ir::Op op, DType type, Isa isa) {
  Function function = nullptr;
#define STOKER_LOOK_UP(name, arity, types, result) \
  if (op == ir::Op::name) function = map_for<Operation<ir::Op::name>>(type, isa);
  STOKER_SCALAR_OPS(STOKER_LOOK_UP)
#undef STOKER_LOOK_UP
  STOKER_CHECK(function, "the CPU has no operation {} on {}", ir::name(op), info(type).name);
  return function;
}

Function cast(DType from, DType element) {
  return with_arithmetic_type(from, [&]<class From>(From) {
    return ir::with_element_type(element, []<class Element>(Element) -> Function { return map<Cast<Element>, From>; });
  });
}

Function encode(DType element) {
  return ir::with_element_type(element, []<class T>(T) -> Function { return map<Encode<T>, Arithmetic<T>>; });
}

Function decode(DType element) {
  return ir::with_element_type(element, []<class T>(T) -> Function { return map<Decode<T>, scalar::u64>; });
}

}  // namespace stoker::cpu::instructions
