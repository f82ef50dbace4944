// Greedy non-maximum suppression, with a block for each row.
//
// The block takes the row's candidates in slices, best first, one for each thread. A thread holds its box against those
// kept from earlier slices, and then the best box still standing is kept, over and over. It stops when it has enough,
// so a row costs one pass over its scores if few pass the threshold, and seldom more than a slice or two otherwise.
#pragma once

#include "cuda/kernels/ranking.cuh"
#include "ir/box.h"

namespace stoker::kernels {

/// A tensor [image, row, ...] whose last axis is contiguous.
template <class T, int kRank>
struct ImageRows {
  T* data;
  i64 strides[kRank];

  STOKER_DEVICE T* row(int image, int row) const { return data + image * strides[0] + row * strides[1]; }
};

/// Config is Ranking's, for descending f32.
template <class Config>
class Suppression {
 public:
  /// Each image has `rows` rows of `length` scores, `boxes` boxes and `room` positions.
  static STOKER_DEVICE void run(const ImageRows<const f32, 3>& scores, const ImageRows<const f32, 4>& sides,
                                const f64* limits, const ImageRows<i64, 3>& positions, int rows, int length, int boxes,
                                int room) {
    static_assert(Ranks::shared_bytes() + 2 * sizeof(Offers) <= Config::kSharedBytes);
    const int image = blockIdx.x / rows, row = blockIdx.x % rows;
    const Rows<const f32> own_scores{scores.row(image, row), {0, 1}};
    const Ranks ranking(own_scores, 0, length);
    wait_for_inputs();
    release_next_kernel();

    const auto [least, most_overlap, most_kept] = *reinterpret_cast<const scalar::SuppressionLimits*>(limits);
    const f32 least_score = static_cast<f32>(least);
    Suppression block{sides.row(image, row),          sides.strides[2],
                      static_cast<u32>(boxes),        positions.row(image, row),
                      static_cast<f32>(most_overlap), most_kept < room ? convert<i32>(most_kept) : room};
    const Entry last = Ranks::last_better_than(least_score);
    Entry start{};
    for (int first = 0; block.kept < block.most;) {
      Entry end = last;
      int gathered = ranking.gather(first > 0, start, end);
      const bool more_follow = gathered > kThreads;
      if (more_follow) {
        end = ranking.cut(first + kThreads / 2, first + kThreads);
        gathered = ranking.gather(first > 0, start, end);
      }
      if (gathered == 0) break;
      const u32 position = ranking.sort(gathered).position;
      // NaN ranks first, but is no candidate.
      block.take_slice(position, threadIdx.x < gathered && own_scores.at(0, position) > least_score);
      if (!more_follow) break;
      first += gathered;
      start = end;
    }
    for (int rank = block.kept + threadIdx.x; rank < room; rank += kThreads) block.positions[rank] = -1;
  }

  const f32* sides;
  i64 pitch;
  u32 boxes;
  i64* positions;
  f32 most_overlap;
  int most;
  int kept = 0;

 private:
  using Ranks = Ranking<Config>;
  using Entry = typename Ranks::Entry;
  using Box = scalar::Box;

  static constexpr int kThreads = Config::kThreads, kWarps = kThreads / 32;

  /// Each warp's best box that still stands.
  struct Offers {
    Box boxes[kWarps];
    bool made[kWarps];
  };

  /// Two are used by turns, so that keeping a box takes one barrier.
  static STOKER_DEVICE Offers& offers(int turn) {
    return reinterpret_cast<Offers*>(dynamic_shared() + Ranks::shared_bytes())[turn];
  }

  STOKER_DEVICE Box box_at(u32 position) const {
    return *reinterpret_cast<const Box*>(sides + position % boxes * pitch);
  }

  /// The threads' candidates are in order of rank.
  STOKER_DEVICE void take_slice(u32 position, bool stands) {
    const Box mine = stands ? box_at(position) : Box{};
    for (int rank = 0; stands && rank < kept; ++rank) stands = !(overlap(box_at(positions[rank]), mine) > most_overlap);

    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    for (int turn = 0; kept < most; turn ^= 1, ++kept) {
      const u32 lanes = __ballot_sync(kAllLanes, stands);
      const bool leads = lane == __ffs(lanes) - 1;
      if (leads) offers(turn).boxes[warp] = mine;
      if (lane == 0) offers(turn).made[warp] = lanes != 0;
      __syncthreads();
      const int best = __ffs(__ballot_sync(kAllLanes, lane < kWarps && offers(turn).made[lane])) - 1;
      if (best < 0) return;
      const bool is_kept = leads && warp == best;
      if (is_kept) positions[kept] = position;
      if (stands) stands = !is_kept && !(overlap(offers(turn).boxes[best], mine) > most_overlap);
    }
  }
};

}  // namespace stoker::kernels
