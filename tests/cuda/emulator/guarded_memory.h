#pragma once

#include <cstddef>
#include <memory>

namespace stoker::emulator {

/// Memory that ends as close before an inaccessible region as the alignment allows, with another below it.
std::shared_ptr<void> allocate_guarded(size_t bytes, size_t alignment);

}  // namespace stoker::emulator
