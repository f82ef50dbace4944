// softmax(q k' * scale + mask) v, as the attention kernels are given it.
//
// Their Config has the types Element, MaskElement and Result, and:
//
//     kScale, kZeroMaskedRows
//     kFullPrecision           the elements are f32, and TF32 will not do
//     kDepth, kValueDepth      the head sizes of q and k, and of v
//     kSharing                 how many neighbouring heads of q read one head of k and v
//     kCausal                  query i sees only the keys up to i + diagonal
//     kMasked, kMaskPerQuery   whether there is a mask, and whether its rows differ
//     kMaskWidth               2 if the mask can be read in aligned pairs, or else 1
//     kRawScores               there is no mask and the scale is positive, so it can wait for the exponential
//     kKeyBlocks               a warp's keys in each step, in sixteens
//     kStages                  the steps that the ring in shared memory holds; 1 only if there is never a second step
#pragma once

#include "cuda/kernels/levels.cuh"

namespace stoker::kernels {

/// A row of one head.
struct Query {
  int batch, head, row;

  STOKER_DEVICE Query operator+(int rows) const { return {batch, head, row + rows}; }
};

/// A tensor [batch, head, row, column].
template <class T>
struct Heads {
  T* data;
  i64 strides[4];

  STOKER_DEVICE T* at(const Query& line, int column = 0) const {
    return data + (line.batch * strides[0] + line.head * strides[1] + line.row * strides[2] + column * strides[3]);
  }
};

template <class Config>
struct AttentionOperands {
  int batch, heads, queries, keys, diagonal;
  Heads<const typename Config::Element> q, k, v;
  Heads<typename Config::Result> out;
  Heads<const typename Config::MaskElement> mask;
  const f32* factor;  ///< Of a Result that is a level.

  /// Where the keys and values of a query lie.
  static STOKER_DEVICE Query key_for(const Query& query, int key) {
    return {query.batch, int(u32(query.head) / Config::kSharing), key};
  }

  STOKER_DEVICE int keys_seen_by(int row) const {
    return Config::kCausal ? min(keys, min(row + 1, queries) + diagonal) : keys;
  }

  /// The same queries, with at most `count` keys from `first` on.
  STOKER_DEVICE AttentionOperands over_keys(int first, int count) const {
    AttentionOperands part = *this;
    part.keys = max(0, min(count, keys - first));
    part.diagonal -= first;
    part.k.data = k.at({0, 0, min(first, keys)});
    part.v.data = v.at({0, 0, min(first, keys)});
    part.mask.data = mask.at({}, min(first, keys));
    return part;
  }

  /// A task is `count` queries of one head.
  STOKER_DEVICE u32 tasks(int count) const { return batch * heads * tasks_per_head(count); }
  STOKER_DEVICE u32 tasks_per_head(int count) const { return (queries + count - 1) / count; }

  /// Neighbouring tasks share a head, and so find its keys in L2.
  STOKER_DEVICE Query first_query(u32 task, int count) const {
    if constexpr (Config::kCausal) return longest_first(task, count);
    return query_at(task / tasks_per_head(count), task % tasks_per_head(count) * count);
  }

  /// Causal tasks start from the last queries, so that the short ones are left to fill the gaps at the end. They go
  /// through the heads in sections whose keys and values fit in L2.
  STOKER_DEVICE Query longest_first(u32 task, int count) const {
    constexpr int kCachedKeys =
        (16 << 20) / (sizeof(typename Config::Element) * (Config::kDepth + Config::kValueDepth));
    const int all = batch * heads, most = max(1, kCachedKeys / max(1, keys)) * Config::kSharing;
    const u32 sections = (all + most - 1) / most, size = (all + sections - 1) / sections;
    const u32 first = task / (size * tasks_per_head(count)) * size, turn = task % (size * tasks_per_head(count));
    const u32 present = min(int(size), all - int(first));
    return query_at(first + turn % present, (tasks_per_head(count) - 1 - turn / present) * count);
  }

  /// The heads are numbered through the batch.
  STOKER_DEVICE Query query_at(u32 head, u32 row) const { return {int(head / heads), int(head % heads), int(row)}; }
};

}  // namespace stoker::kernels
