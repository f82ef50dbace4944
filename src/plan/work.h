#pragma once

#include <cstdint>
#include <span>

#include "ir/program.h"

namespace stoker::plan {

/// What a Group asks of a device, whatever the tactic.
struct Work {
  /// A multiply-add counts as two. Of a product or an attention, only the products count.
  double flops = 0;
  /// If each element that it touches crosses the memory bus once.
  double bytes = 0;
  /// Positions, and terms of sums, of any type. A reduce whose length is data counts as one term.
  double terms = 0;

  void operator+=(const Work& more) {
    flops += more.flops;
    bytes += more.bytes;
    terms += more.terms;
  }
};

Work work_of(const ir::Group& group, std::span<const int64_t> symbols);

}  // namespace stoker::plan
