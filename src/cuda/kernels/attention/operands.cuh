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
  int heads, queries, keys;
  Heads<const typename Config::Element> q, k, v;
  Heads<typename Config::Element> out;
  Heads<const typename Config::MaskElement> mask;

  /// The first of this block's `count` queries. Neighbouring blocks share a head, and so find its keys in L2.
  STOKER_DEVICE Query first_query(int count) const {
    const u32 blocks_per_head = (queries + count - 1) / count, head = blockIdx.x / blocks_per_head;
    return {int(head / heads), int(head % heads), int(blockIdx.x % blocks_per_head * count)};
  }
};

}  // namespace stoker::kernels
