#include "cpu/isa.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/os.h"

namespace stoker::cpu {
namespace {

constexpr std::array kNames{"baseline", "avx2", "avx512"};

Isa widest_isa() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw"))
    return Isa::avx512;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return Isa::avx2;
#endif
  return Isa::baseline;
}

}  // namespace

Isa usable_isa() {
  const std::string limit = os::environment("STOKER_CPU_ISA").value_or(kNames.back());
  const auto named = std::ranges::find(kNames, limit) - kNames.begin();
  STOKER_CHECK(named < kNames.size(), "STOKER_CPU_ISA must be baseline, avx2 or avx512, but it is '{}'", limit);
  return std::min(widest_isa(), static_cast<Isa>(named));
}

const char* name(Isa isa) { return kNames[static_cast<int>(isa)]; }

}  // namespace stoker::cpu
