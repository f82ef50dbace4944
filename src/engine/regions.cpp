#include "engine/regions.h"

#include <cstdint>

#include "base/error.h"
#include "cuda/device.h"

namespace stoker::engine {
namespace {

bool overlap(const Region& a, const Region& b) {
  const auto start = [](const Region& region) { return reinterpret_cast<uintptr_t>(region.address); };
  return a.bytes != 0 && b.bytes != 0 && start(a) < start(b) + b.bytes && start(b) < start(a) + a.bytes;
}

const char* direction(const Port& port) { return port.is_input ? "input" : "output"; }

}  // namespace

void check_apart(const Engine::State& engine, std::span<const Region> regions) {
  for (size_t output = engine.input_count; output < regions.size(); ++output) {
    for (size_t other = 0; other < output; ++other) {
      if (!overlap(regions[output], regions[other])) continue;
      const Port& written = engine.ports[output];
      if (written.aliased_input == other) continue;
      const Port& read = engine.ports[other];
      STOKER_CHECK(written.name == read.name && regions[output].address == regions[other].address,
                   "output '{}' ({} bytes at {}) overlaps {} '{}' ({} bytes at {}); give each its own memory, or build "
                   "the engine with an alias",
                   written.name, regions[output].bytes, regions[output].address, direction(read), read.name,
                   regions[other].bytes, regions[other].address);
    }
  }
}

void check_reachable(const Engine::State& engine, std::span<const Region> regions) {
  for (size_t index = 0; index < regions.size(); ++index) {
    const auto& [address, bytes] = regions[index];
    if (bytes == 0) continue;
    const Port& port = engine.ports[index];
    STOKER_CHECK(engine.device->can_reach(address),
                 "{} '{}' must be in the memory of the engine's GPU, but {} is not; is it a host pointer? Allocate it "
                 "with cudaMalloc",
                 direction(port), port.name, address);
    STOKER_CHECK(engine.device->can_reach(static_cast<const std::byte*>(address) + bytes - 1),
                 "{} '{}' needs {} bytes, but the memory at {} ends before that", direction(port), port.name, bytes,
                 address);
  }
}

void check_on_host(const Engine::State& engine, int port, const void* address) {
  STOKER_CHECK(!cuda::ordinal_of(*engine.device) || !cuda::is_gpu_memory(address),
               "'{}' is a shape input, which the host reads, but {} is in a GPU's memory; give it a host pointer",
               engine.ports[port].name, address);
}

}  // namespace stoker::engine
