#pragma once

#include <cstdint>
#include <memory>

#include "plan/device.h"

namespace stoker::test {

/// A device that has plans made for `target`, and runs them on `worker`, in guarded memory that starts out as NaN.
/// Of the tactics that a build would time for a Group, `seed` picks one.
std::shared_ptr<plan::Device> open_stand_in(const ir::Target& target, std::shared_ptr<plan::Device> worker,
                                            uint64_t seed);

}  // namespace stoker::test
