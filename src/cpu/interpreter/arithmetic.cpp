#include <algorithm>
#include <utility>

#include "cpu/elements.h"
#include "cpu/interpreter/instructions.h"

namespace stoker::cpu::instructions {
namespace {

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

template <ir::Op kOp>
struct Operation;

#define STOKER_OPERATION(name, arity, types, result)                   \
  template <>                                                          \
  struct Operation<ir::Op::name> {                                     \
    static constexpr int kArity = arity;                               \
    template <class T>                                                 \
    static constexpr bool kAccepts = accepts::types<T>;                \
    static auto of(auto... values) { return scalar::name(values...); } \
  };
STOKER_SCALAR_OPS(STOKER_OPERATION)
#undef STOKER_OPERATION

/// Compilers vectorise loops over bytes, but not over bools.
template <class T>
using Lane = std::conditional_t<std::is_same_v<T, bool>, scalar::u8, T>;

template <class Operation, class... Operands, size_t... kPositions>
void map_lanes(const Instruction& instruction, const Frame& frame, int lanes, std::index_sequence<kPositions...>) {
  using Result = decltype(Operation::of(Operands{}...));
  [lanes](Lane<Result>* __restrict result, const Lane<Operands>*... operands) {
    for (int lane = 0; lane < lanes; ++lane) result[lane] = Operation::of(static_cast<Operands>(operands[lane])...);
  }(frame.at<Lane<Result>>(instruction.result), frame.at<Lane<Operands>>(instruction.operands[kPositions])...);
}

template <class Operation, class... Operands>
void map(const Instruction& instruction, const Frame& frame, Strip strip) {
  map_lanes<Operation, Operands...>(instruction, frame, strip.lanes, std::index_sequence_for<Operands...>());
}

template <class Operation>
Function map_for(DType type) {
  return with_arithmetic_type(type, []<class T>(T) -> Function {
    if constexpr (!Operation::template kAccepts<T>)
      return nullptr;
    else if constexpr (Operation::kArity == 1)
      return map<Operation, T>;
    else if constexpr (Operation::kArity == 2)
      return map<Operation, T, T>;
    else
      return map<Operation, bool, T, T>;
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

template <class Combiner, class T>
using Total = std::conditional_t<std::is_same_v<Combiner, Operation<ir::Op::add>> && scalar::kReal<T>, scalar::f64, T>;

template <class Combiner, class T>
void accumulate_lanes(const Instruction& instruction, const Frame& frame, Strip strip) {
  auto* __restrict totals = frame.at<Total<Combiner, T>>(instruction.result);
  const T* values = frame.at<T>(instruction.operands[0]);
  for (int lane = 0; lane < strip.lanes; ++lane)
    totals[lane] = Combiner::of(totals[lane], Total<Combiner, T>{values[lane]});
}

template <class Combiner, class T>
void fold_lanes(const Instruction& instruction, const Frame& frame, Strip strip) {
  using Sum = Total<Combiner, T>;
  constexpr int kChains = 8;  // independent, so that they fill a vector register
  const T* values = frame.at<T>(instruction.operands[0]);
  Sum total = *frame.at<Sum>(instruction.result);
  int lane = 0;
  if (strip.lanes >= kChains) {
    Sum chains[kChains];
    std::copy_n(values, kChains, chains);
    for (lane = kChains; lane + kChains <= strip.lanes; lane += kChains)
      for (int chain = 0; chain < kChains; ++chain)
        chains[chain] = Combiner::of(chains[chain], Sum{values[lane + chain]});
    for (const Sum chain : chains) total = Combiner::of(total, chain);
  }
  for (; lane < strip.lanes; ++lane) total = Combiner::of(total, Sum{values[lane]});
  *frame.at<Sum>(instruction.result) = total;
}

struct Reducers {
  Function accumulate = nullptr;
  Function fold = nullptr;
};

template <ir::Op kCombiner>
Reducers reducers_for(DType type) {
  using Combiner = Operation<kCombiner>;
  return with_arithmetic_type(type, [&]<class T>(T) -> Reducers {
    if constexpr (Combiner::template kAccepts<T>) return {accumulate_lanes<Combiner, T>, fold_lanes<Combiner, T>};
    fail("{} values cannot be reduced with {}", info(type).name, ir::name(kCombiner));
  });
}

Reducers reducers(ir::Op combiner, DType type) {
  using enum ir::Op;
  switch (combiner) {
    case add:
      return reducers_for<add>(type);
    case mul:
      return reducers_for<mul>(type);
    case min:
      return reducers_for<min>(type);
    case max:
      return reducers_for<max>(type);
    case logical_and:
      return reducers_for<logical_and>(type);
    case logical_or:
      return reducers_for<logical_or>(type);
    default:
      fail("nothing can be reduced with {}", ir::name(combiner));
  }
}

}  // namespace

Function apply(ir::Op op, DType type) {
  Function function = nullptr;
#define STOKER_LOOK_UP(name, arity, types, result) \
  if (op == ir::Op::name) function = map_for<Operation<ir::Op::name>>(type);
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

Function broadcast(DType type) {
  return with_arithmetic_type(type, []<class T>(T) -> Function {
    return [](const Instruction& instruction, const Frame& frame, Strip) {
      const T value = *frame.at<T>(instruction.operands[0]);
      std::fill_n(frame.at<T>(instruction.result), instruction.immediate, value);
    };
  });
}

DType total_type(ir::Op combiner, DType type) { return combiner == ir::Op::add && is_real(type) ? DType::f64 : type; }

Function accumulate(ir::Op combiner, DType type) { return reducers(combiner, type).accumulate; }

Function fold(ir::Op combiner, DType type) { return reducers(combiner, type).fold; }

}  // namespace stoker::cpu::instructions
