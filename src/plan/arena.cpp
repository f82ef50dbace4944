#include "plan/arena.h"

#include <algorithm>

#include "base/error.h"
#include "plan/device.h"

namespace stoker::plan {
namespace {

size_t bytes_for(const ir::Buffer& buffer, int64_t count) {
  constexpr int64_t kMostElements = int64_t{1} << 44;  // beyond any memory, and far from overflowing a sum of sizes
  STOKER_CHECK(count <= kMostElements, "cannot plan memory for a tensor of {} elements: it may have more than {}",
               ir::to_string(buffer.count), kMostElements);
  return std::max<int64_t>(count, 0) * size_of(buffer.dtype);
}

}  // namespace

size_t aligned(size_t bytes) { return (bytes + kMemoryAlignment - 1) / kMemoryAlignment * kMemoryAlignment; }

size_t most_bytes(const ir::Buffer& buffer) { return bytes_for(buffer, buffer.count.bounds().high); }

size_t bytes_at(const ir::Buffer& buffer, std::span<const int64_t> symbols) {
  return bytes_for(buffer, ir::evaluate(buffer.count, symbols));
}

std::vector<Lifetime> buffer_lifetimes(const ir::Program& program, const BufferSize& bytes_of) {
  std::vector<Lifetime> lifetimes(program.buffers.size());
  for (int step = 0; step < program.steps.size(); ++step) {
    for (const ir::Slot& slot : program.steps[step].slots) {
      const ir::Buffer& buffer = program.buffers[slot.buffer];
      if (buffer.kind != ir::Buffer::Kind::temporary) continue;
      Lifetime& lifetime = lifetimes[slot.buffer];
      if (lifetime.bytes == 0) lifetime = {bytes_of(buffer), step};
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
