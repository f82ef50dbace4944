// The checks of a run's addresses that need the tensors' sizes.
#pragma once

#include <cstddef>
#include <span>

#include "engine/engine_state.h"

namespace stoker::engine {

/// The memory that a tensor takes up in one run.
struct Region {
  const void* address = nullptr;
  size_t bytes = 0;

  bool operator==(const Region&) const = default;
};

// Both take the regions of the engine's first ports, and throw.

/// An output may share no memory with another tensor, but for the input that it aliases.
void check_apart(const Engine::State& engine, std::span<const Region> regions);
void check_reachable(const Engine::State& engine, std::span<const Region> regions);

/// Throws if the host, which reads a shape input, cannot.
void check_on_host(const Engine::State& engine, int port, const void* address);

}  // namespace stoker::engine
