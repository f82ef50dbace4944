#include "base/host_tensor.h"

#include <fmt/format.h>

#include "base/error.h"

namespace stoker {

int64_t element_count(std::span<const int64_t> extents) {
  constexpr int64_t kLimit = int64_t{1} << 56;  // leaves room to count bytes
  int64_t count = 1;
  for (const int64_t extent : extents) {
    STOKER_CHECK(extent >= 0, "the shape {} has a negative extent", to_string(extents));
    STOKER_CHECK(!__builtin_mul_overflow(count, extent, &count) && count < kLimit, "the shape {} is too large",
                 to_string(extents));
  }
  return count;
}

std::string to_string(std::span<const int64_t> extents) {
  return extents.empty() ? "scalar" : fmt::format("{}", fmt::join(extents, "x"));
}

}  // namespace stoker
