// What a product fetches into the cache while it multiplies. An epilogue has too little arithmetic to hide its own
// loads and stores behind, and comes in bursts that the hardware's prefetcher cannot follow.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/tasks.h"
#include "ir/program.h"
#include "plan/device.h"

namespace stoker::cpu {

/// Some bytes for each row. It is only a hint, so its addresses need not be valid.
struct Stream {
  uintptr_t first = 0;
  int64_t row_pitch = 0;
  int64_t bytes = 0;
  bool written = false;

  void fetch(int64_t row) const {
    for (int64_t offset = 0; offset < bytes; offset += kCacheLine)
      written ? prefetch<true>(first + row * row_pitch + offset) : prefetch<false>(first + row * row_pitch + offset);
  }

  /// Into the second-level cache.
  template <bool kToWrite>
  static void prefetch(uintptr_t address) {
    __builtin_prefetch(reinterpret_cast<const void*>(address), kToWrite, 2);  // NOLINT(performance-no-int-to-ptr)
    asm volatile("");  // or GCC drops a loop that only prefetches
  }
};

/// Memory that is spread evenly over a product's [batch, row, column].
struct Traffic {
  uintptr_t first = 0;
  int64_t batch_pitch = 0;
  int64_t row_pitch = 0;
  double column_pitch = 0;
  bool written = false;

  Stream part(int64_t batch, int64_t first_row, Range columns) const;
};

/// The tensors that an epilogue reads or writes row by row.
class EpilogueTraffic {
 public:
  static constexpr size_t kMost = 4;

  EpilogueTraffic(const ir::Group& group, const ir::Shape& domain, std::span<const ir::Store> stores);

  std::vector<Traffic> in(const plan::Arguments& arguments) const;

 private:
  const ir::Group& group_;
  std::vector<ir::View> views_;
  std::vector<int> written_ = group_.written_slots();
};

}  // namespace stoker::cpu
