#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "ir/program.h"

namespace stoker::plan {

/// Memory that is needed from step `first` to step `last`, inclusive.
struct Lifetime {
  size_t bytes = 0;
  int first = 0;
  int last = 0;
};

struct ArenaLayout {
  std::vector<size_t> offsets;  ///< One for each lifetime; multiples of kMemoryAlignment.
  size_t bytes = 0;
};

/// Lifetimes that do not meet may share memory.
ArenaLayout lay_out(std::span<const Lifetime> lifetimes);

/// The size of a buffer at the symbols' upper bounds.
size_t most_bytes(const ir::Buffer& buffer);
/// Its size at these values.
size_t bytes_at(const ir::Buffer& buffer, std::span<const int64_t> symbols);

using BufferSize = std::function<size_t(const ir::Buffer&)>;

/// One for each buffer. All but the steps' temporaries have no bytes.
std::vector<Lifetime> buffer_lifetimes(const ir::Program& program, const BufferSize& bytes_of = most_bytes);

/// Rounds up to a multiple of kMemoryAlignment.
size_t aligned(size_t bytes);

}  // namespace stoker::plan
