#pragma once

#include <cstdint>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/host_tensor.h"

namespace stoker::api {

/// Keeps 32-bit copies of shape values, for the older calls that return a pointer to such.
class NarrowCopies {
 public:
  /// It lasts as long as this does.
  const int32_t* of(const Extents& values) const {
    for (const int64_t value : values)
      STOKER_CHECK(std::in_range<int32_t>(value), "the value {} needs 64 bits, and so the V2 call", value);
    const std::lock_guard lock(mutex_);
    return copies_.emplace(values.begin(), values.end()).first->data();
  }

 private:
  mutable std::mutex mutex_;
  mutable std::set<std::vector<int32_t>> copies_;
};

}  // namespace stoker::api
