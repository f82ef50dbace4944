// softmax(q k' * scale + mask) v in one pass over the keys, on mma.sync.
//
// A block takes some queries of one head, and streams the keys and values through a ring in shared memory. Its warps
// form a grid: each has its own queries, and its own part of every step's keys. Splitting the keys shortens the chain
// of dependent instructions when there are too few queries to fill the GPU; the warps then merge their results.
#pragma once

#include "cuda/kernels/softmax_rows.cuh"

namespace stoker::kernels {

/// A tensor [batch, head, row, column].
template <class T>
struct Heads {
  T* data;
  i64 strides[4];

  STOKER_DEVICE T* at(int batch, int head, int row, int column) const {
    return data + (batch * strides[0] + head * strides[1] + row * strides[2] + column * strides[3]);
  }
};

template <class Config>
struct AttentionOperands {
  int heads, queries, keys;
  Heads<const typename Config::Element> q, k, v;
  Heads<typename Config::Element> out;
  Heads<const typename Config::MaskElement> mask;
};

/// Config has the types Element and MaskElement, what SoftmaxRows asks for, and:
///
///     kDepth, kValueDepth      the head sizes of q and k, and of v
///     kMasked, kMaskPerQuery   whether there is a mask, and whether its rows differ
///     kMaskWidth               2 if the mask can be read in aligned pairs, or else 1
///     kQueryWarps, kKeyWarps   the grid of warps
///     kRowBlocks, kKeyBlocks   a warp's queries, and its keys in each step, in sixteens
///     kStages                  the steps that the ring holds; 1 only if there is never a second step
template <class Config>
class Attention {
 public:
  static STOKER_DEVICE void run(const AttentionOperands<Config>& operands) {
    static_assert(sizeof(Ring) <= Config::kSharedBytes && (kKeyWarps == 1 || sizeof(Parts) <= Config::kSharedBytes));
    Attention block(operands);
    wait_for_inputs();
    release_next_kernel();
    block.attend();
    if constexpr (kKeyWarps == 1) {
      block.store();
    } else {
      block.merge_and_store();
    }
  }

 private:
  using T = typename Config::Element;
  using Softmax = SoftmaxRows<Config>;

  static constexpr int kQueryWarps = Config::kQueryWarps, kKeyWarps = Config::kKeyWarps;
  static constexpr int kRowBlocks = Config::kRowBlocks, kKeyBlocks = Config::kKeyBlocks, kStages = Config::kStages;
  static constexpr int kDepthBlocks = (Config::kDepth + 15) / 16, kValueBlocks = (Config::kValueDepth + 15) / 16;
  static constexpr int kThreads = 32 * kQueryWarps * kKeyWarps;
  static constexpr int kQueries = 16 * kRowBlocks * kQueryWarps, kStepKeys = 16 * kKeyBlocks * kKeyWarps;
  static constexpr int kMaskRows = Config::kMaskPerQuery ? 2 * kRowBlocks : 1, kMaskWidth = Config::kMaskWidth;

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

  using MaskPack = Pack<typename Config::MaskElement, kMaskWidth>;
  using Scores = Sums[kRowBlocks][kKeyBlocks];
  using Weights = Fragment[kRowBlocks][kKeyBlocks];

  STOKER_DEVICE explicit Attention(const AttentionOperands<Config>& operands) : in_(operands) {
    const u32 blocks_per_head = (in_.queries + kQueries - 1) / kQueries;
    first_query_ = blockIdx.x % blocks_per_head * kQueries;
    head_ = blockIdx.x / blocks_per_head % in_.heads;
    batch_ = blockIdx.x / blocks_per_head / in_.heads;
    key_warp_ = kKeyWarps == 1 ? 0 : threadIdx.x / 32 / kQueryWarps;
    warp_row_ = threadIdx.x / 32 % kQueryWarps * 16 * kRowBlocks;
  }

  static STOKER_DEVICE Ring& ring() { return *reinterpret_cast<Ring*>(dynamic_shared()); }
  STOKER_DEVICE int warp_key() const { return key_warp_ * 16 * kKeyBlocks; }

  STOKER_DEVICE void attend() {
    // The first values have a group of their own, so that they travel while the first scores are computed.
    fetch<Config::kDepth>(ring().q, in_.q, first_query_, in_.queries);
    fetch<Config::kDepth>(ring().k[0], in_.k, 0, in_.keys);
    commit_copies();
    load_mask(0);
    fetch<Config::kValueDepth>(ring().v[0], in_.v, 0, in_.keys);
    commit_copies();
#pragma unroll
    for (int stage = 1; stage < kStages; ++stage) fetch_step(stage, stage * kStepKeys);

    await_copies<kStages>();
    __syncthreads();
    load_queries();
#pragma unroll 1
    for (int first_key = 0, stage = 0;;) {
      const bool first = first_key == 0, whole = first_key + kStepKeys <= in_.keys;
      Weights weights;
      if (first || !whole || !weigh_hopefully(weights, stage)) weigh_carefully(weights, stage, first_key);
      if (first) {
        await_copies<kStages - 1>();
        __syncthreads();
      }
      accumulate(weights, stage);

      first_key += kStepKeys;
      if (kStages == 1 || first_key >= in_.keys) return;
      load_mask(first_key);
      await_copies<kStages == 1 ? 0 : kStages - 2>();
      __syncthreads();
      fetch_step(stage, first_key + (kStages - 1) * kStepKeys);
      stage = stage + 1 == kStages ? 0 : stage + 1;
    }
  }

  /// Fills the tile's lines with the head's rows from `first` on, and with zeros beyond `rows` and `kColumns`.
  template <int kColumns, class Destination>
  STOKER_DEVICE void fetch(Destination& tile, const Heads<const T>& source, int first, int rows) const {
    constexpr int kLineChunks = Destination::kLength / 8, kChunks = Destination::kLines * kLineChunks;
    const T* start = source.at(batch_, head_, first, 0);
#pragma unroll
    for (int round = 0; round < kChunks; round += kThreads) {
      const u32 chunk = round + threadIdx.x;
      if (round + kThreads > kChunks && chunk >= kChunks) break;
      const int line = chunk / kLineChunks, column = chunk % kLineChunks * 8;
      Transfer<T, 8> transfer;
      transfer.start(tile.line(line) + column, start + (line * source.strides[2] + column),
                     line < rows - first && column < kColumns);
      transfer.finish(tile.line(line) + column);
    }
  }

  STOKER_DEVICE void fetch_step(int stage, int first_key) const {
    if (first_key < in_.keys) {
      fetch<Config::kDepth>(ring().k[stage], in_.k, first_key, in_.keys);
      fetch<Config::kValueDepth>(ring().v[stage], in_.v, first_key, in_.keys);
    }
    commit_copies();
  }

  STOKER_DEVICE void load_mask(int first_key) {
    if constexpr (Config::kMasked) {
#pragma unroll
      for (int row = 0; row < kMaskRows; ++row) {
        const int query = min(first_query_ + warp_row_ + Sums::row(row), in_.queries - 1);
#pragma unroll
        for (int slot = 0; slot < 4 * kKeyBlocks; slot += kMaskWidth) {
          const int key = first_key + warp_key() + Sums::column(slot);
          MaskPack& pack = mask_[row][slot / kMaskWidth] = {};
          if (key < in_.keys) pack = *reinterpret_cast<const MaskPack*>(in_.mask.at(batch_, head_, query, key));
        }
      }
    }
  }

  STOKER_DEVICE f32 mask_at(int row, int slot) const {
    if constexpr (!Config::kMasked) return 0;
    return convert<f32>(mask_[row % kMaskRows][slot / kMaskWidth].at[slot % kMaskWidth]);
  }

  STOKER_DEVICE void load_queries() {
#pragma unroll
    for (int row = 0; row < kRowBlocks; ++row) {
#pragma unroll
      for (int depth = 0; depth < kDepthBlocks; ++depth)
        queries_[row][depth] = ring().q.template fragment<Side::a>(warp_row_ + 16 * row, 16 * depth);
    }
  }

  /// Calls `visit(score, row, slot)`, where Sums::row and Sums::column give the position among the warp's scores.
  template <class Visit>
  static STOKER_DEVICE void for_each(Scores& scores, const Visit& visit) {
#pragma unroll
    for (int row = 0; row < 2 * kRowBlocks; ++row) {
#pragma unroll
      for (int slot = 0; slot < 4 * kKeyBlocks; ++slot)
        visit(scores[row / 2][slot / 4].at[row % 2][slot % 4], row, slot);
    }
  }

  STOKER_DEVICE void score(Scores& scores, int stage) const {
    for_each(scores, [](f32& score, int, int) { score = 0; });
#pragma unroll
    for (int key = 0; key < kKeyBlocks; ++key) {
#pragma unroll
      for (int depth = 0; depth < kDepthBlocks; ++depth) {
        const Fragment keys = ring().k[stage].template fragment<Side::b>(warp_key() + 16 * key, 16 * depth);
#pragma unroll
        for (int row = 0; row < kRowBlocks; ++row) mma<T>(scores[row][key], queries_[row][depth], keys);
      }
    }
    if constexpr (!Config::kRawScores)
      for_each(scores, [&](f32& score, int row, int slot) { score = fmaf(score, Config::kScale, mask_at(row, slot)); });
  }

  static STOKER_DEVICE void weigh(Weights& weights, const Scores& scores, Softmax (&softmax)[kRowBlocks]) {
#pragma unroll
    for (int key = 0; key < kKeyBlocks; ++key) {
#pragma unroll
      for (int row = 0; row < kRowBlocks; ++row) weights[row][key] = softmax[row].weigh(scores[row][key]);
    }
  }

  /// Weighs a whole step by the references as they stand. If they are too low, it changes nothing and returns false.
  STOKER_DEVICE bool weigh_hopefully(Weights& weights, int stage) {
    Scores scores;
    score(scores, stage);
    Softmax trial[kRowBlocks];
#pragma unroll
    for (int row = 0; row < kRowBlocks; ++row) trial[row] = softmax_[row];
    weigh(weights, scores, trial);
    bool overflowed = false;
#pragma unroll
    for (int row = 0; row < kRowBlocks; ++row) overflowed |= trial[row].overflowed_since(softmax_[row]);
    if (__any_sync(kAllLanes, overflowed)) return false;
#pragma unroll
    for (int row = 0; row < kRowBlocks; ++row) softmax_[row] = trial[row];
    return true;
  }

  STOKER_DEVICE void weigh_carefully(Weights& weights, int stage, int first_key) {
    Scores scores;
    score(scores, stage);
    const int keys_left = in_.keys - first_key - warp_key();
    if (in_.keys % kStepKeys != 0 && keys_left < 16 * kKeyBlocks) {
      for_each(scores, [&](f32& score, int, int slot) {
        if (Sums::column(slot) >= keys_left) score = Softmax::excluded();
      });
    }
#pragma unroll
    for (int row = 0; row < kRowBlocks; ++row) softmax_[row].catch_up(scores[row], sums_[row]);
    weigh(weights, scores, softmax_);
  }

  STOKER_DEVICE void accumulate(const Weights& weights, int stage) {
#pragma unroll
    for (int key = 0; key < kKeyBlocks; ++key) {
#pragma unroll
      for (int column = 0; column < kValueBlocks; ++column) {
        const Fragment values = ring().v[stage].template fragment<Side::b>(16 * column, warp_key() + 16 * key);
#pragma unroll
        for (int row = 0; row < kRowBlocks; ++row) mma<T>(sums_[row][column], weights[row][key], values);
      }
    }
  }

  template <int kCount>
  STOKER_DEVICE void write(int row, int column, const Pack<u32, kCount>& words) const {
    if (first_query_ + row < in_.queries && column < Config::kValueDepth)
      store_words(in_.out.at(batch_, head_, first_query_ + row, column), words);
  }

  STOKER_DEVICE void store() {
#pragma unroll
    for (int row = 0; row < kRowBlocks; ++row) {
      softmax_[row].normalize(sums_[row]);
#pragma unroll
      for (int column = 0; column < kValueBlocks; ++column)
        write(warp_row_ + 16 * row + Run::row(), 16 * column + Run::column(), Run::of(narrow<T>(sums_[row][column])));
    }
  }

  STOKER_DEVICE void publish(Parts& parts) const {
#pragma unroll
    for (int row = 0; row < 2 * kRowBlocks; ++row) {
      const int query = warp_row_ + Sums::row(row);
      const f32 total = softmax_[row / 2].row_total(row % 2);
      if (Sums::column(0) == 0) {
        parts.references[key_warp_][query] = softmax_[row / 2].reference[row % 2];
        parts.totals[key_warp_][query] = total;
      }
#pragma unroll
      for (int slot = 0; slot < 4 * kValueBlocks; slot += 2) {
        const f32* pair = &sums_[row / 2][slot / 4].at[row % 2][slot % 4];
        *reinterpret_cast<Pack<f32, 2>*>(&parts.sums[key_warp_][query][Sums::column(slot)]) = {{pair[0], pair[1]}};
      }
    }
  }

  /// Four columns of the result.
  static STOKER_DEVICE Pack<u32, 2> merge(const Parts& parts, int query, int column) {
    f32 top = parts.references[0][query];
#pragma unroll
    for (int warp = 1; warp < kKeyWarps; ++warp) top = fmaxf(top, parts.references[warp][query]);
    f32 total = 0, sums[4] = {};
#pragma unroll
    for (int warp = 0; warp < kKeyWarps; ++warp) {
      const f32 weight = Softmax::weight(parts.references[warp][query], top);
      const auto part = *reinterpret_cast<const Pack<f32, 4>*>(&parts.sums[warp][query][column]);
      total += weight * parts.totals[warp][query];
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[i] += weight * part.at[i];
    }
    const f32 factor = Softmax::normalizer(total);
    return {{narrow_pair<T>(sums[0] * factor, sums[1] * factor), narrow_pair<T>(sums[2] * factor, sums[3] * factor)}};
  }

  STOKER_DEVICE void merge_and_store() const {
    constexpr int kRowItems = Config::kValueDepth / 4, kItems = kQueries * kRowItems;
    Parts& parts = *reinterpret_cast<Parts*>(dynamic_shared());
    __syncthreads();
    publish(parts);
    __syncthreads();
#pragma unroll
    for (int round = 0; round < kItems; round += kThreads) {
      const u32 item = round + threadIdx.x;
      const int query = item / kRowItems, column = item % kRowItems * 4;
      if (item < kItems) write(query, column, merge(parts, query, column));
    }
  }

  const AttentionOperands<Config>& in_;
  int batch_, head_, first_query_;
  int key_warp_, warp_row_;
  Fragment queries_[kRowBlocks][kDepthBlocks];
  MaskPack mask_[kMaskRows][4 * kKeyBlocks / kMaskWidth];
  Softmax softmax_[kRowBlocks];
  Sums sums_[kRowBlocks][kValueBlocks] = {};
};

}  // namespace stoker::kernels
