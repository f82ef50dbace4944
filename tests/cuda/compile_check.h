// The emulator never sees a kernel's PTX, so this is what checks it where there is no GPU.
#pragma once

#include <string_view>

#include "cuda/device.h"
#include "cuda/harness.h"

namespace stoker::test {

/// Expects NVRTC to accept a family's favourites for each generation of GPU, within its shared memory.
inline void expect_to_compile(const ir::Group& group, std::string_view family) {
  if (!has_nvrtc()) GTEST_SKIP() << "there is no NVRTC";
  for (const char* name : {"sm_75", "sm_86", "sm_90", "sm_120"}) {
    SCOPED_TRACE(name);
    const auto device = cuda::absent_device(cuda::target_named(name), {});
    // Hopper's own products would keep the portable ones from being offered.
    plan::Tactics tactics = device->tactics(group, {.effort = 0, .hopper = !group.as<ir::Product>()});
    std::erase_if(tactics, [&](const auto& tactic) { return !tactic->name().starts_with(family); });
    EXPECT_FALSE(tactics.empty());
    plan::Binaries binaries;
    for (const auto& tactic : tactics) EXPECT_NO_THROW(tactic->compile(binaries)) << tactic->name();
  }
}

}  // namespace stoker::test
