// One binary runs on every CPU: each hot loop is compiled for several instruction sets, and a kernel picks as it loads.
#pragma once

namespace stoker::cpu {

enum class Isa { baseline, avx2, avx512 };

/// The widest that the CPU has, and that STOKER_CPU_ISA allows.
Isa usable_isa();
const char* name(Isa isa);

// `run<f>` is `f`, with all that it calls inlined and so compiled for the set. Flags for a whole file would also reach
// the inline functions that it shares with the rest of the program.
namespace isa {

struct Baseline {
  static constexpr int kLanes = 4;  ///< The floats in a vector.
  static constexpr int kRegisters = 16;
  template <auto kFunction, class... Arguments>
  [[gnu::flatten]] static void run(Arguments... arguments) {
    kFunction(arguments...);
  }
};

#ifdef __x86_64__
struct Avx2 {
  static constexpr int kLanes = 8;
  static constexpr int kRegisters = 16;
  template <auto kFunction, class... Arguments>
  [[gnu::flatten, gnu::target("avx2,fma,prfchw")]] static void run(Arguments... arguments) {
    kFunction(arguments...);
  }
};

struct Avx512 {
  static constexpr int kLanes = 16;
  static constexpr int kRegisters = 32;
  template <auto kFunction, class... Arguments>
  [[gnu::flatten, gnu::target("avx512f,avx512vl,avx512dq,avx512bw,fma,prfchw")]] static void run(
      Arguments... arguments) {
    kFunction(arguments...);
  }
};
#else
using Avx2 = Baseline;
using Avx512 = Baseline;
#endif

}  // namespace isa

/// Calls `work` with one of the types above.
auto with_isa(Isa isa, auto work) {
  if (isa == Isa::avx512) return work(isa::Avx512{});
  return isa == Isa::avx2 ? work(isa::Avx2{}) : work(isa::Baseline{});
}

template <auto kFunction>
decltype(kFunction) compiled_for(Isa isa) {
  return with_isa(isa, []<class Set>(Set) -> decltype(kFunction) { return Set::template run<kFunction>; });
}

}  // namespace stoker::cpu
