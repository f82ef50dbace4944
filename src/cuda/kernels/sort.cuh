// The positions of a row's best elements, in order.
//
// A block produces one slice of the ranks of one row, a rank for each thread; the usual top-k is a single slice. A
// short slice first tries a cut that is cheaper to find, from each thread's best element alone.
#pragma once

#include "cuda/kernels/ranking.cuh"

namespace stoker::kernels {

/// Config is Ranking's.
template <class Config>
STOKER_DEVICE void sort_rows(const Rows<const typename Config::Element>& values, const Rows<i64>& positions, int length,
                             int count) {
  using Entry = typename Ranking<Config>::Entry;
  constexpr int kThreads = Config::kThreads;
  static_assert(Ranking<Config>::shared_bytes() <= Config::kSharedBytes);
  const u32 slices = (count + kThreads - 1) / kThreads;
  const int row = blockIdx.x / slices, first = blockIdx.x % slices * kThreads;
  const int wanted = min(count - first, kThreads);
  const Ranking<Config> ranking(values, row, length);
  wait_for_inputs();
  release_next_kernel();

  int gathered = kThreads + 1;
  if (count <= kThreads / 2 && length > kThreads) gathered = ranking.gather(false, {}, ranking.loose_cut(count));
  if (gathered > kThreads) {
    const Entry start = first == 0 ? Entry{} : ranking.cut(first, first);
    gathered = ranking.gather(first > 0, start, ranking.cut(first + wanted, first + kThreads));
  }
  const Entry mine = ranking.sort(gathered);
  if (threadIdx.x < wanted) positions.at(row, first + threadIdx.x) = mine.position;
}

}  // namespace stoker::kernels
