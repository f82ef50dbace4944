#include "plan/arena.h"

#include <gmock/gmock.h>

#include <random>

#include "base/error.h"
#include "plan/device.h"

namespace stoker::plan {
namespace {

TEST(Arena, LifetimesThatMeetNeverShareMemoryAndLittleIsWasted) {
  constexpr int kSteps = 300;
  std::mt19937 generator(1);
  std::vector<Lifetime> lifetimes;
  std::vector<size_t> live(kSteps + 10);
  for (int step = 0; step < kSteps; ++step) {
    lifetimes.push_back({generator() % 100000, step, step + static_cast<int>(generator() % 10)});
    for (int k = step; k <= lifetimes.back().last; ++k) live[k] += aligned(lifetimes.back().bytes);
  }
  const ArenaLayout layout = lay_out(lifetimes);
  for (int a = 0; a < kSteps; ++a) {
    EXPECT_EQ(layout.offsets[a] % kMemoryAlignment, 0);
    EXPECT_LE(layout.offsets[a] + lifetimes[a].bytes, layout.bytes);
    for (int b = a + 1; b < kSteps && b <= lifetimes[a].last; ++b)
      EXPECT_TRUE(layout.offsets[a] + lifetimes[a].bytes <= layout.offsets[b] ||
                  layout.offsets[b] + lifetimes[b].bytes <= layout.offsets[a]);
  }
  EXPECT_LE(layout.bytes, std::ranges::max(live) * 6 / 5);
}

TEST(Arena, RefusesASizeWithNoBound) {
  const ir::Buffer buffer{.count = ir::symbol(0, {.low = 0})};
  EXPECT_THAT([&] { most_bytes(buffer); }, testing::ThrowsMessage<Error>(testing::HasSubstr("cannot plan memory")));
}

}  // namespace
}  // namespace stoker::plan
