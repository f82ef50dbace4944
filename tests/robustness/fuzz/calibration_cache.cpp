// A cache that is accepted must hold usable ranges, and keep its names when it is written and read again.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <ranges>

#include "accuracy/cache.h"
#include "base/error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace stoker::accuracy;
  Ranges ranges;
  try {
    ranges = read_cache({reinterpret_cast<const char*>(data), size});
  } catch (const stoker::Error&) {
    return 0;
  }
  for (const auto& [name, range] : ranges)
    if (!(range > 0 && std::isfinite(range))) std::abort();
  const Ranges again = read_cache(write_cache(ranges, "MinMaxCalibration"));
  if (!std::ranges::equal(std::views::keys(ranges), std::views::keys(again))) std::abort();
  return 0;
}
