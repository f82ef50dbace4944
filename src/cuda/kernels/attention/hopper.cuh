// Attention on wgmma, in one pass over the keys.
//
// A block takes some queries of one head, 64 for each warpgroup, and TMA streams the keys and values through a ring in
// shared memory. A warpgroup alternates between the softmax and the two products. Nothing keeps the warpgroups in step,
// so one's products run while another takes its exponentials.
#pragma once

#include "cuda/kernels/attention/query_rows.cuh"
#include "cuda/kernels/hopper/tma.cuh"
#include "cuda/kernels/hopper/wgmma_from_registers.cuh"

namespace stoker::kernels {

/// Config also has kWarpgroups, and kPanel and kValuePanel: the columns in a box of q and k, and of v.
template <class Config>
class HopperAttention {
 public:
  /// The maps are of q, k and v, with the axes [column, row, head, batch].
  static STOKER_DEVICE void run(const TensorMap (&maps)[3], const AttentionOperands<Config>& operands) {
    static_assert(sizeof(Ring) <= Config::kSharedBytes);
    HopperAttention block(maps, operands);
    if (threadIdx.x == 0) block.prepare_ring();
    __syncthreads();
    wait_for_inputs();
    release_next_kernel();
    if (threadIdx.x < 32 && elect_one()) block.fill_ring();
    block.attend();
  }

 private:
  static constexpr int kWarpgroups = Config::kWarpgroups, kKeyBlocks = Config::kKeyBlocks, kStages = Config::kStages;
  static constexpr int kStepKeys = 16 * kKeyBlocks;

  using T = typename Config::Element;

  /// A matrix as TMA leaves it: swizzled panels side by side, with zeros beyond the tensor's rows and columns.
  template <int kRows, int kColumns, int kPanel>
  struct alignas(1024) Panels {
    static constexpr int kCount = (kColumns + kPanel - 1) / kPanel, kBlocks = kPanel / 16;

    T elements[kCount][kRows][kPanel];

    STOKER_DEVICE void fetch(const TensorMap& map, const Query& first, Barrier& barrier) {
#pragma unroll
      for (int i = 0; i < kCount; ++i)
        load_box<4>(elements[i], map, {i * kPanel, first.row, first.head, first.batch}, barrier);
    }

    STOKER_DEVICE MatrixDescriptor at(int row, int column) const {
      return describe_rows<2 * kPanel>(elements) + 2 * ((column / kPanel * kRows + row) * kPanel + column % kPanel);
    }
  };

  using Queries = Panels<64, Config::kDepth, Config::kPanel>;
  using Keys = Panels<kStepKeys, Config::kDepth, Config::kPanel>;
  using Values = Panels<kStepKeys, Config::kValueDepth, Config::kValuePanel>;
  using Rows = QueryRows<Config, Values::kCount * Values::kBlocks>;
  using Weights = typename Rows::Weights;

  struct Ring {
    Queries q[kWarpgroups];
    Keys k[kStages];
    Values v[kStages];
    Barrier keys_arrived[kStages], values_arrived[kStages];
    u32 departures[kStages];  ///< Of warps that are done with a step.
  };

  STOKER_DEVICE HopperAttention(const TensorMap (&maps)[3], const AttentionOperands<Config>& operands)
      : maps_(maps),
        in_(operands),
        first_(operands.first_query(64 * kWarpgroups)),
        warp_(__shfl_sync(kAllLanes, threadIdx.x / 32, 0)) {}

  static STOKER_DEVICE Ring& ring() { return *reinterpret_cast<Ring*>(dynamic_shared()); }

  /// `kBlocks` of the sums, from `first` on, as wgmma takes them.
  template <int kBlocks>
  static STOKER_DEVICE auto& registers(Sums& first) {
    return reinterpret_cast<f32(&)[8 * kBlocks]>(first);
  }

  STOKER_DEVICE void prepare_ring() const {
    for (const TensorMap& map : maps_) prefetch_map(map);
    for (int stage = 0; stage < kStages; ++stage) {
      initialize(ring().keys_arrived[stage], 1);
      initialize(ring().values_arrived[stage], 1);
      ring().departures[stage] = 0;
    }
    publish_barriers();
  }

  STOKER_DEVICE void fill_ring() const {
#pragma unroll
    for (int step = 0; step < kStages; ++step)
      if (step * kStepKeys < in_.keys) fetch_step(step, /*with_queries=*/step == 0);
  }

  STOKER_DEVICE void fetch_step(u32 step, bool with_queries) const {
    const int stage = step % kStages;
    const Query first_key{first_.batch, first_.head, int(step * kStepKeys)};
    Barrier &keys = ring().keys_arrived[stage], &values = ring().values_arrived[stage];
    arrive_expecting(keys, sizeof(Keys) + (with_queries ? sizeof(Ring::q) : 0));
    ring().k[stage].fetch(maps_[1], first_key, keys);
    for (int i = 0; with_queries && i < kWarpgroups; ++i) ring().q[i].fetch(maps_[0], first_ + 64 * i, keys);
    arrive_expecting(values, sizeof(Values));
    ring().v[stage].fetch(maps_[2], first_key, values);
  }

  /// The last warp to leave a stage refills it, so none waits for another.
  STOKER_DEVICE void leave(u32 step) const {
    constexpr u32 kWarps = 4 * kWarpgroups;
    if ((step + kStages) * kStepKeys < in_.keys && elect_one() &&
        atomicAdd(&ring().departures[step % kStages], 1) % kWarps == kWarps - 1)
      fetch_step(step + kStages, /*with_queries=*/false);
    __syncwarp();
  }

  STOKER_DEVICE void attend() {
    const Query first = first_ + 16 * warp_;
    rows_.load_mask(in_, first, 0);
    wait(ring().keys_arrived[0], 0);
    multiply([&] { start_scores(0); });
#pragma unroll 1
    for (u32 step = 0;; ++step) {
      const Weights weights = weigh(step);
      rows_.count(weights);
      wait(ring().values_arrived[step % kStages], step / kStages);
      const u32 next = step + 1;
      if (kStages == 1 || next * kStepKeys >= in_.keys) {
        multiply([&] { start_sums(weights, step); });
        break;
      }
      rows_.load_mask(in_, first, next * kStepKeys);
      wait(ring().keys_arrived[next % kStages], next / kStages);
      multiply([&] {
        start_scores(next);
        start_sums(weights, step);
      });
      leave(step);
    }
    rows_.store(in_, first);
  }

  STOKER_DEVICE Weights weigh(u32 step) {
    const int keys = in_.keys - step * kStepKeys;
    rows_.add_mask(scores_);
    if (step > 0 && keys >= kStepKeys) {
      const Weights weights = rows_.weigh_hopefully(scores_);
      if (!__any_sync(kAllLanes, weights.may_have_overflowed())) return weights;
    }
    return rows_.weigh_carefully(scores_, in_.keys % kStepKeys != 0 && keys < kStepKeys, keys);
  }

  /// Runs the products that `start` issues as one batch, to the end.
  template <class Start>
  STOKER_DEVICE void multiply(const Start& start) {
    auto& sums = registers<Values::kCount * Values::kBlocks>(rows_.sums[0]);
    pin(sums);
    begin_products();
    start();
    commit_products();
    await_products<0>();
    pin(sums);
    pin(registers<kKeyBlocks>(scores_[0]));
  }

  STOKER_DEVICE void start_scores(u32 step) {
    constexpr int kEven = kKeyBlocks / 2 * 2;  // the widths of `wgmma` go in steps of 32
    const Keys& keys = ring().k[step % kStages];
#pragma unroll
    for (int depth = 0; depth < Config::kDepth; depth += 16) {
      const MatrixDescriptor queries = ring().q[warp_ / 4].at(0, depth);
      wgmma<T>(registers<kEven>(scores_[0]), queries, keys.at(0, depth), depth > 0);
      if constexpr (kEven < kKeyBlocks)
        wgmma<T>(registers<1>(scores_[kEven]), queries, keys.at(16 * kEven, depth), depth > 0);
    }
  }

  STOKER_DEVICE void start_sums(const Weights& weights, u32 step) {
    const Values& values = ring().v[step % kStages];
#pragma unroll
    for (int key = 0; key < kKeyBlocks; ++key) {
#pragma unroll
      for (int block = 0; block < Values::kCount * Values::kBlocks; block += Values::kBlocks) {
        wgmma_from_registers<T>(registers<Values::kBlocks>(rows_.sums[block]), weights.blocks[key].words,
                                values.at(16 * key, 16 * block));
      }
    }
  }

  const TensorMap (&maps_)[3];
  const AttentionOperands<Config>& in_;
  const Query first_;
  const u32 warp_;  ///< Through a shuffle, so that the compiler knows it to be uniform.
  typename Rows::Scores scores_;
  Rows rows_;
};

}  // namespace stoker::kernels
