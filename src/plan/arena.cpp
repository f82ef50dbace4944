#include "plan/arena.h"

#include <algorithm>

#include "base/error.h"
#include "plan/device.h"

namespace stoker::plan {

size_t aligned(size_t bytes) { return (bytes + kMemoryAlignment - 1) / kMemoryAlignment * kMemoryAlignment; }

size_t most_bytes(const ir::Buffer& buffer) {
  constexpr int64_t kMostElements = int64_t{1} << 44;  // beyond any memory, and far from overflowing a sum of sizes
  const int64_t count = buffer.count.bounds().high;
  STOKER_CHECK(count <= kMostElements, "cannot plan memory for a tensor of {} elements: it may have more than {}",
               ir::to_string(buffer.count), kMostElements);
  return std::max<int64_t>(count, 0) * size_of(buffer.dtype);
}

std::vector<Lifetime> buffer_lifetimes(const ir::Program& program) {
  std::vector<Lifetime> lifetimes(program.buffers.size());
  for (int step = 0; step < program.steps.size(); ++step) {
    for (const ir::Slot& slot : program.steps[step].slots) {
      const ir::Buffer& buffer = program.buffers[slot.buffer];
      if (buffer.kind != ir::Buffer::Kind::temporary) continue;
      Lifetime& lifetime = lifetimes[slot.buffer];
      if (lifetime.bytes == 0) lifetime = {most_bytes(buffer), step};
      lifetime.last = step;
    }
  }
  return lifetimes;
}

// Largest first, each in the lowest gap that it fits.
ArenaLayout lay_out(std::span<const Lifetime> lifetimes) {
  std::vector<size_t> order;
  for (size_t k = 0; k < lifetimes.size(); ++k)
    if (lifetimes[k].bytes != 0) order.push_back(k);
  std::ranges::stable_sort(order, std::greater(), [&](size_t k) { return lifetimes[k].bytes; });

  struct Placed {
    size_t begin, end;
    int first, last;
  };
  std::vector<Placed> placed;  // by `begin`
  ArenaLayout layout{std::vector<size_t>(lifetimes.size())};
  for (const size_t k : order) {
    const Lifetime& lifetime = lifetimes[k];
    const size_t bytes = aligned(lifetime.bytes);
    size_t offset = 0;
    for (const Placed& other : placed) {
      if (other.begin >= offset + bytes) break;
      if (other.first <= lifetime.last && lifetime.first <= other.last) offset = std::max(offset, other.end);
    }
    placed.insert(std::ranges::upper_bound(placed, offset, {}, &Placed::begin),
                  {offset, offset + bytes, lifetime.first, lifetime.last});
    layout.offsets[k] = offset;
    layout.bytes = std::max(layout.bytes, offset + bytes);
  }
  return layout;
}

}  // namespace stoker::plan
