#include "cuda/emulator/guarded_memory.h"

#include <sys/mman.h>

#include "base/error.h"

namespace stoker::emulator {

std::shared_ptr<void> allocate_guarded(size_t bytes, size_t alignment) {
  constexpr size_t kGuard = 64 << 10;  // A whole number of pages everywhere.
  const auto round_up = [bytes](size_t unit) { return (bytes + unit - 1) / unit * unit; };
  const size_t total = kGuard + round_up(kGuard) + kGuard;
  void* mapping = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  STOKER_CHECK(mapping != MAP_FAILED, "cannot map {} bytes", total);
  const std::shared_ptr<void> owner(mapping, [total](void* owned) { munmap(owned, total); });
  std::byte* open = static_cast<std::byte*>(mapping) + kGuard;
  STOKER_CHECK(mprotect(open, round_up(kGuard), PROT_READ | PROT_WRITE) == 0, "cannot allocate {} bytes", bytes);
  return {owner, open + round_up(kGuard) - round_up(alignment)};
}

}  // namespace stoker::emulator
