// Attention on mma.sync, in one pass over the keys.
//
// A block takes some queries of one head, and streams the keys and values through a ring in shared memory. Its warps
// form a grid: each has its own queries, and its own part of every step's keys. Splitting the keys shortens the chain
// of dependent instructions when there are too few queries to fill the GPU; the warps then merge their results.
// With fewer queries still, the keys are also split among blocks, and `merge_splits` follows.
#pragma once

#include "cuda/kernels/attention/factor.cuh"
#include "cuda/kernels/attention/partial.cuh"

namespace stoker::kernels {

/// Config also has kQueryWarps and kKeyWarps, the grid of warps, and kRowBlocks, a warp's queries in sixteens.
/// kSplits is the grid's second extent.
template <class Config>
class PortableAttention {
 public:
  static STOKER_DEVICE void run(const AttentionOperands<Config>& whole, void* workspace) {
    static_assert(kSplits == 1 || kKeyWarps > 1);
    static_assert(sizeof(Ring) <= Config::kSharedBytes && (kKeyWarps == 1 || sizeof(Parts) <= Config::kSharedBytes));
    const int share = (whole.keys + kSplits * kStepKeys - 1) / (kSplits * kStepKeys) * kStepKeys;
    const AttentionOperands<Config> operands = kSplits == 1 ? whole : whole.over_keys(blockIdx.y * share, share);
    PortableAttention block(operands, whole.first_query(blockIdx.x, kQueries));
    block.touch_operands();
    wait_for_inputs();
    release_next_kernel();
    block.fill_ring();
    block.attend();
    if constexpr (kKeyWarps == 1) {
      block.store();
    } else {
      block.merge_and_store(workspace);
    }
  }

 private:
  static constexpr int kQueryWarps = Config::kQueryWarps, kKeyWarps = Config::kKeyWarps, kSplits = Config::kSplits;
  static constexpr int kRowBlocks = Config::kRowBlocks, kKeyBlocks = Config::kKeyBlocks, kStages = Config::kStages;
  static constexpr int kDepthBlocks = (Config::kDepth + 15) / 16, kValueBlocks = (Config::kValueDepth + 15) / 16;
  static constexpr int kThreads = 32 * kQueryWarps * kKeyWarps;
  static constexpr int kQueries = 16 * kRowBlocks * kQueryWarps, kStepKeys = 16 * kKeyBlocks * kKeyWarps;

  using T = typename Config::Element;
  using Rows = QueryRows<Config, kValueBlocks>;
  using Scores = typename Rows::Scores[kRowBlocks];
  using Weights = typename Rows::Weights[kRowBlocks];

  static constexpr int kFragmentDepth = Rows::kFragmentDepth, kDepthFragments = 16 * kDepthBlocks / kFragmentDepth;
  /// Queries of f32 would take too many registers, so they are read again at each step.
  static constexpr bool kHoldsQueries = kHalf<T>;

  struct Ring {
    Tile<T, kQueries, 16 * kDepthBlocks, false> q;
    Tile<T, kStepKeys, 16 * kDepthBlocks, false> k[kStages];
    Tile<T, 16 * kValueBlocks, kStepKeys, true> v[kStages];
  };

  /// What each warp found over its keys. It takes the ring's place.
  struct alignas(16) Parts {
    f32 sums[kKeyWarps][kQueries][16 * kValueBlocks + 8];
    f32 references[kKeyWarps][kQueries];
    f32 totals[kKeyWarps][kQueries];
  };

  STOKER_DEVICE PortableAttention(const AttentionOperands<Config>& operands, const Query& first)
      : in_(operands), first_(first) {}

  static STOKER_DEVICE Ring& ring() { return *reinterpret_cast<Ring*>(dynamic_shared()); }
  static STOKER_DEVICE int key_warp() { return kKeyWarps == 1 ? 0 : threadIdx.x / 32 / kQueryWarps; }
  /// Where the warp's blocks start, among the block's queries and a step's keys.
  static STOKER_DEVICE int row_of(int block) { return 16 * (threadIdx.x / 32 % kQueryWarps * kRowBlocks + block); }
  static STOKER_DEVICE int key_of(int block) { return 16 * (key_warp() * kKeyBlocks + block); }

  STOKER_DEVICE Query key_at(int key) const { return in_.key_for(first_, key); }
  /// The block has no use for the keys from here on.
  STOKER_DEVICE int end_key() const { return in_.keys_seen_by(first_.row + kQueries - 1); }

  /// Has the arguments read and the addresses worked out while the kernel before this one still runs.
  STOKER_DEVICE void touch_operands() const {
    prefetch(in_.q.at(first_));
    prefetch(in_.k.at(key_at(0)));
    prefetch(in_.v.at(key_at(0)));
  }

  /// The first values are a group of their own, so that they travel while the first scores are computed.
  STOKER_DEVICE void fill_ring() {
    fetch<Config::kDepth>(ring().q, in_.q, first_, in_.queries);
    fetch<Config::kDepth>(ring().k[0], in_.k, key_at(0), in_.keys);
    commit_copies();
    load_mask(0);
    fetch<Config::kValueDepth>(ring().v[0], in_.v, key_at(0), in_.keys);
    commit_copies();
#pragma unroll
    for (int stage = 1; stage < kStages; ++stage) fetch_step(stage, stage * kStepKeys);
  }

  STOKER_DEVICE void attend() {
    await_copies<kStages>();
    __syncthreads();
    if constexpr (kHoldsQueries) load_queries();
#pragma unroll 1
    for (int first_key = 0, stage = 0;;) {
      const bool first = first_key == 0, whole = first_key + kStepKeys <= in_.keys_seen_by(first_.row + row_of(0));
      Weights weights;
      if (first || !whole || !weigh_hopefully(weights, stage)) weigh_carefully(weights, stage, first_key);
      if (first) {
        await_copies<kStages - 1>();
        __syncthreads();
      }
      accumulate(weights, stage);

      first_key += kStepKeys;
      if (kStages == 1 || first_key >= end_key()) return;
      load_mask(first_key);
      await_copies<kStages == 1 ? 0 : kStages - 2>();
      __syncthreads();
      fetch_step(stage, first_key + (kStages - 1) * kStepKeys);
      stage = stage + 1 == kStages ? 0 : stage + 1;
    }
  }

  /// Fills the tile's lines with the head's rows from `first` on, and with zeros beyond `rows` and `kColumns`. The
  /// values, whose tile is the transposed one, go in the order of their weights.
  template <int kColumns, int kRows, int kDepth, bool kValues>
  STOKER_DEVICE void fetch(Tile<T, kRows, kDepth, kValues>& tile, const Heads<const T>& source, const Query& first,
                           int rows) const {
    using Destination = Tile<T, kRows, kDepth, kValues>;
    constexpr int kLineChunks = Destination::kLength / kChunk<T>, kChunks = Destination::kLines * kLineChunks;
    // Where rounds are whole periods of the swizzle, their addresses differ by constants.
    constexpr bool kRegular = kThreads % (8 * kLineChunks) == 0;
    const T* start = source.at(first);
#pragma unroll
    for (int round = 0; round < kChunks; round += kThreads) {
      if (round + kThreads > kChunks && round + threadIdx.x >= kChunks) break;
      const u32 chunk = threadIdx.x + (kRegular ? 0 : round);
      const int line = chunk / kLineChunks, column = chunk % kLineChunks * kChunk<T>;
      const int row = kValues ? Rows::key_at_depth(line) : line, skipped = kRegular ? round / kLineChunks : 0;
      T* to = tile.place(line, column) + skipped * Destination::kLength;
      Transfer<T, kChunk<T>> transfer;
      transfer.start(to, start + (row * source.strides[2] + column) + skipped * source.strides[2],
                     row < rows - first.row - skipped && column < kColumns);
      transfer.finish(to);
    }
  }

  STOKER_DEVICE void fetch_step(int stage, int first_key) const {
    if (first_key < end_key()) {
      fetch<Config::kDepth>(ring().k[stage], in_.k, key_at(first_key), in_.keys);
      fetch<Config::kValueDepth>(ring().v[stage], in_.v, key_at(first_key), in_.keys);
    }
    commit_copies();
  }

  STOKER_DEVICE void load_mask(int first_key) {
#pragma unroll
    for (int row = 0; row < kRowBlocks; ++row) rows_[row].load_mask(in_, first_ + row_of(row), first_key + key_of(0));
  }

  STOKER_DEVICE void load_queries() {
#pragma unroll
    for (int row = 0; row < kRowBlocks; ++row) {
#pragma unroll
      for (int depth = 0; depth < kDepthFragments; ++depth) queries_[row][depth] = query_fragment(row, depth);
    }
  }

  static STOKER_DEVICE Fragment query_fragment(int row, int depth) {
    return ring().q.template fragment<Side::a, true>(row_of(row), kFragmentDepth * depth);
  }

  /// The scores must start as zeros.
  STOKER_DEVICE void score(Scores& scores, int stage) const {
    Fragment queries[kRowBlocks];
#pragma unroll
    for (int i = 0; i < kKeyBlocks * kDepthFragments; ++i) {
      // Queries that must be read meet all the keys in a row.
      const int key = kHoldsQueries ? i / kDepthFragments : i % kKeyBlocks;
      const int depth = kHoldsQueries ? i % kDepthFragments : i / kKeyBlocks;
      const Factor<Config> keys(ring().k[stage].template fragment<Side::b, true>(key_of(key), kFragmentDepth * depth));
#pragma unroll
      for (int row = 0; row < kRowBlocks; ++row) {
        if (kHoldsQueries || key == 0) queries[row] = kHoldsQueries ? queries_[row][depth] : query_fragment(row, depth);
        Factor<Config>(queries[row]).multiply(keys, scores[row][key]);
      }
    }
#pragma unroll
    for (int row = 0; row < kRowBlocks; ++row) rows_[row].add_mask(scores[row]);
  }

  /// Returns whether the weights are of use. It keeps no score, which spares registers.
  STOKER_DEVICE bool weigh_hopefully(Weights& weights, int stage) const {
    Scores scores = {};
    score(scores, stage);
    bool overflowed = false;
#pragma unroll
    for (int row = 0; row < kRowBlocks; ++row) {
      weights[row] = rows_[row].weigh_hopefully(scores[row]);
      overflowed |= weights[row].may_have_overflowed();
    }
    return !__any_sync(kAllLanes, overflowed);
  }

  STOKER_DEVICE void weigh_carefully(Weights& weights, int stage, int first_key) {
    Scores scores = {};
    score(scores, stage);
#pragma unroll
    for (int row = 0; row < kRowBlocks; ++row) {
      const Query first = first_ + row_of(row);
      const int seen = in_.keys_seen_by(first.row) - first_key - key_of(0);
      if ((Config::kCausal || kSplits > 1 || in_.keys % kStepKeys != 0) && seen < 16 * kKeyBlocks)
        Rows::hide_unseen(scores[row], in_, first, first_key + key_of(0));
      weights[row] = rows_[row].weigh_carefully(scores[row]);
    }
  }

  STOKER_DEVICE void accumulate(const Weights& weights, int stage) {
#pragma unroll
    for (int row = 0; row < kRowBlocks; ++row) rows_[row].count(weights[row]);
#pragma unroll
    for (int key = 0; key < Rows::kKeyFragments; ++key) {
#pragma unroll
      for (int column = 0; column < kValueBlocks; ++column) {
        const Factor<Config> values(
            ring().v[stage].template fragment<Side::b, true>(16 * column, key_of(0) + kFragmentDepth * key));
#pragma unroll
        for (int row = 0; row < kRowBlocks; ++row)
          Factor<Config>(weights[row].blocks[key]).multiply(values, rows_[row].sums[column]);
      }
    }
  }

  STOKER_DEVICE void store() {
#pragma unroll
    for (int row = 0; row < kRowBlocks; ++row) rows_[row].store(in_, first_ + row_of(row));
  }

  static STOKER_DEVICE void publish(Parts& parts, const Rows& rows, int first_row) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int query = first_row + Sums::row(half);
      const f32 total = rows.total(half);
      if (Sums::column(0) == 0) {
        parts.references[key_warp()][query] = rows.reference(half);
        parts.totals[key_warp()][query] = total;
      }
#pragma unroll
      for (int slot = 0; slot < 4 * kValueBlocks; slot += 2) {
        const Sums& block = rows.sums[slot / 4];
        *reinterpret_cast<Pack<f32, 2>*>(&parts.sums[key_warp()][query][Sums::column(slot)]) = {
            {block.at(half, slot % 4), block.at(half, slot % 4 + 1)}};
      }
    }
  }

  STOKER_DEVICE void merge_and_store(void* workspace) const {
    using Part = Partial<Config>;
    constexpr int kItems = kQueries * Part::kPerQuery;
    Parts& parts = *reinterpret_cast<Parts*>(dynamic_shared());
    __syncthreads();
#pragma unroll
    for (int row = 0; row < kRowBlocks; ++row) publish(parts, rows_[row], row_of(row));
    __syncthreads();
#pragma unroll
    for (int round = 0; round < kItems; round += kThreads) {
      const u32 item = round + threadIdx.x;
      const int query = item / Part::kPerQuery, column = item % Part::kPerQuery * 4;
      if (item >= kItems) break;
      const Part merged = Part::template merge<kKeyWarps>([&](int warp) {
        return Part{*reinterpret_cast<const Pack<f32, 4>*>(&parts.sums[warp][query][column]),
                    parts.references[warp][query], parts.totals[warp][query]};
      });
      if constexpr (kSplits == 1) {
        merged.store(in_, first_ + query, column);
      } else if (first_.row + query < in_.queries) {
        Part::in_workspace(workspace, in_, first_ + query, blockIdx.y, column) = merged;
      }
    }
  }

  const AttentionOperands<Config>& in_;
  const Query first_;
  Fragment queries_[kRowBlocks][kDepthFragments];
  Rows rows_[kRowBlocks];
};

}  // namespace stoker::kernels
