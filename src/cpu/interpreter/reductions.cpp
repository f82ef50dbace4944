#include <algorithm>

#include "cpu/interpreter/operations.h"

namespace stoker::cpu::instructions {
namespace {

template <class Combiner, class T>
using Total = std::conditional_t<std::is_same_v<Combiner, Operation<ir::Op::add>> && scalar::kReal<T>, scalar::f64, T>;

template <class Combiner, class Sum, class T>
void combine(Sum* __restrict totals, const T* values, int64_t count) {
  for (int64_t lane = 0; lane < count; ++lane) totals[lane] = Combiner::of(totals[lane], Sum{values[lane]});
}

template <class Combiner, class Sum, class T>
Sum fold(Sum total, const T* values, int64_t count) {
  constexpr int kChains = 16;  // independent, so that they fill vector registers
  int64_t lane = 0;
  if (count >= kChains) {
    Sum chains[kChains];
    std::copy_n(values, kChains, chains);
    for (lane = kChains; lane + kChains <= count; lane += kChains) {
#pragma omp simd
      for (int chain = 0; chain < kChains; ++chain)
        chains[chain] = Combiner::of(chains[chain], Sum{values[lane + chain]});
    }
    for (const int half : {8, 4, 2, 1}) combine<Combiner>(chains, chains + half, half);
    total = Combiner::of(total, chains[0]);
  }
  for (; lane < count; ++lane) total = Combiner::of(total, Sum{values[lane]});
  return total;
}

template <class Combiner, class T>
void accumulate_lanes(const Instruction& instruction, const Frame& frame, const Strip& strip) {
  const Axes kept = instruction.immediate;
  auto* totals = frame.at<Total<Combiner, T>>(instruction.result);
  const T* values = frame.at<T>(instruction.operands[0]);
  const int64_t columns = kept == kAlongBoth ? strip.lanes() : strip.columns.count;
  for (int64_t row = 0; row < (kept == kAlongBoth ? 1 : strip.rows.count); ++row, values += columns) {
    if (kept & kAlongColumns)
      combine<Combiner>(totals, values, columns);
    else
      totals[row] = fold<Combiner>(totals[row], values, columns);
  }
}

template <ir::Op kCombiner>
Function accumulate_for(DType type, Isa isa) {
  using Combiner = Operation<kCombiner>;
  return with_arithmetic_type(type, [&]<class T>(T) -> Function {
    if constexpr (Combiner::template kAccepts<T>) return widest<T, accumulate_lanes<Combiner, T>>(isa);
    fail("{} values cannot be reduced with {}", info(type).name, ir::name(kCombiner));
  });
}

}  // namespace

DType total_type(ir::Op combiner, DType type) { return combiner == ir::Op::add && is_real(type) ? DType::f64 : type; }

Function accumulate(ir::Op combiner, DType type, Isa isa) {
  using enum ir::Op;
  switch (combiner) {
    case add:
      return accumulate_for<add>(type, isa);
    case mul:
      return accumulate_for<mul>(type, isa);
    case min:
      return accumulate_for<min>(type, isa);
    case max:
      return accumulate_for<max>(type, isa);
    case logical_and:
      return accumulate_for<logical_and>(type, isa);
    case logical_or:
      return accumulate_for<logical_or>(type, isa);
    default:
      fail("nothing can be reduced with {}", ir::name(combiner));
  }
}

}  // namespace stoker::cpu::instructions
