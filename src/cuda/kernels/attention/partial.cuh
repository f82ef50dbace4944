// Attention over a part of the keys, and how the parts make the whole.
#pragma once

#include "cuda/kernels/attention/query_rows.cuh"

namespace stoker::kernels {

/// Four columns of one query's result, over some of the keys.
template <class Config>
struct alignas(16) Partial {
  using Operands = AttentionOperands<Config>;
  using Rows = QueryRows<Config, 1>;

  static constexpr int kPerQuery = Config::kValueDepth / 4;

  Pack<f32, 4> sums;
  f32 reference, total;

  /// Of `part(0)` to `part(kCount - 1)`.
  template <int kCount, class Part>
  static STOKER_DEVICE Partial merge(const Part& part) {
    Partial whole{{}, part(0).reference, 0};
#pragma unroll
    for (int i = 1; i < kCount; ++i) whole.reference = fmaxf(whole.reference, part(i).reference);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const Partial next = part(i);
      const f32 weight = Rows::weight(next.reference, whole.reference);
      whole.total += weight * next.total;
#pragma unroll
      for (int column = 0; column < 4; ++column) whole.sums.at[column] += weight * next.sums.at[column];
    }
    return whole;
  }

  /// Once it covers all the keys.
  STOKER_DEVICE void store(const Operands& in, const Query& query, int column) const {
    const f32 factor = Rows::normalizer(in, total);
    const f32 means[4] = {sums.at[0] * factor, sums.at[1] * factor, sums.at[2] * factor, sums.at[3] * factor};
    if (query.row >= in.queries) return;
    if constexpr (Rows::kQuantises) {
      store_levels(in.out.at(query, column), means);
    } else {
      store_vector(in.out.at(query, column), means);
    }
  }

  /// Its place in a workspace [batch, head, row, split, column / 4], for Config::kSplits splits of the keys.
  static STOKER_DEVICE Partial& in_workspace(void* workspace, const Operands& in, const Query& query, int split,
                                             int column) {
    const int row = (query.batch * in.heads + query.head) * in.queries + query.row;
    return static_cast<Partial*>(workspace)[(row * Config::kSplits + split) * kPerQuery + column / 4];
  }
};

/// The kernel that follows one that has split the keys among blocks. A thread takes four columns.
template <class Config>
STOKER_DEVICE void merge_splits(const AttentionOperands<Config>& in, void* workspace) {
  using Part = Partial<Config>;
  static_assert(sizeof(Part) == Config::kPartialBytes);
  const u32 item = blockIdx.x * blockDim.x + threadIdx.x, row = item / Part::kPerQuery;
  const Query query = in.query_at(row / in.queries, row % in.queries);
  const int column = item % Part::kPerQuery * 4;
  wait_for_inputs();
  release_next_kernel();
  if (query.batch >= in.batch) return;
  const auto part = [&](int split) { return Part::in_workspace(workspace, in, query, split, column); };
  Part::template merge<Config::kSplits>(part).store(in, query, column);
}

}  // namespace stoker::kernels
