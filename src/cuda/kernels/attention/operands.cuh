// softmax(q k' * scale + mask) v, as the attention kernels are given it.
//
// Their Config has the types Element and MaskElement, and:
//
//     kScale, kZeroMaskedRows
//     kDepth, kValueDepth      the head sizes of q and k, and of v
//     kMasked, kMaskPerQuery   whether there is a mask, and whether its rows differ
//     kMaskWidth               2 if the mask can be read in aligned pairs, or else 1
//     kRawScores               there is no mask and the scale is positive, so it can wait for the exponential
//     kKeyBlocks               a warp's keys in each step, in sixteens
//     kStages                  the steps that the ring in shared memory holds; 1 only if there is never a second step
#pragma once

#include "cuda/kernels/common.cuh"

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

struct Query {
  int batch, head, row;

  STOKER_DEVICE Query operator+(int rows) const { return {batch, head, row + rows}; }
};

template <class Config>
struct AttentionOperands {
  int batch, heads, queries, keys;
  Heads<const typename Config::Element> q, k, v;
  Heads<typename Config::Element> out;
  Heads<const typename Config::MaskElement> mask;

  /// A task is `count` queries of one head.
  STOKER_DEVICE u32 tasks(int count) const { return batch * heads * tasks_per_head(count); }
  STOKER_DEVICE u32 tasks_per_head(int count) const { return (queries + count - 1) / count; }

  /// Neighbouring tasks share a head, and so find its keys in L2.
  STOKER_DEVICE Query first_query(u32 task, int count) const {
    const u32 head = task / tasks_per_head(count);
    return {int(head / heads), int(head % heads), int(task % tasks_per_head(count) * count)};
  }
};

}  // namespace stoker::kernels
