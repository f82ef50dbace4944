// Attention on wgmma, in one pass over the keys.
//
// A task is some queries of one head, 64 for each warpgroup, and TMA streams the keys and values through a ring in
// shared memory. A warpgroup alternates between the softmax and the two products. Nothing keeps the warpgroups in step,
// so one's products can run while another takes its exponentials.
#pragma once

#include "cuda/kernels/attention/query_rows.cuh"
#include "cuda/kernels/hopper/tma.cuh"
#include "cuda/kernels/hopper/wgmma_from_registers.cuh"

namespace stoker::kernels {

/// Config also has kWarpgroups, and:
///
///     kPanel, kValuePanel   the columns in a box of q and k, and of v
///     kPersistent           a block takes task after task, and the ring runs ahead into the next. No task may then
///                           have fewer than kStages - 1 steps, since there is room for only two tasks' queries.
///                           All tasks must be equally long, so it excludes kCausal.
template <class Config>
class HopperAttention {
 public:
  /// The maps are of q, k and v, with the axes [column, row, head, batch].
  static STOKER_DEVICE void run(const TensorMap (&maps)[3], const AttentionOperands<Config>& operands) {
    static_assert(sizeof(Ring) <= Config::kSharedBytes && !(Config::kPersistent && Config::kCausal));
    HopperAttention block(maps, operands);
    if (threadIdx.x == 0) block.prepare_ring();
    __syncthreads();
    wait_for_inputs();
    release_next_kernel();
    if (threadIdx.x < 32 && elect_one()) block.fill_ring();
    for (u32 turn = 0; turn < block.turns_; ++turn) block.attend(turn);
  }

 private:
  static constexpr int kWarpgroups = Config::kWarpgroups, kKeyBlocks = Config::kKeyBlocks, kStages = Config::kStages;
  static constexpr int kStepKeys = 16 * kKeyBlocks, kQueries = 64 * kWarpgroups;
  static constexpr int kQuerySlots = Config::kPersistent ? 2 : 1;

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
  using Scores = typename Rows::Scores;
  using Weights = typename Rows::Weights;

  struct Ring {
    Queries q[kQuerySlots][kWarpgroups];
    Keys k[kStages];
    Values v[kStages];
    Barrier keys_arrived[kStages], values_arrived[kStages];
    u32 departures[kStages];  ///< Of warps that are done with a step.
  };

  STOKER_DEVICE HopperAttention(const TensorMap (&maps)[3], const AttentionOperands<Config>& operands)
      : maps_(maps),
        in_(operands),
        steps_(kStages == 1 ? 1
                            : (operands.keys_seen_by(first_query(0).row + kQueries - 1) + kStepKeys - 1) / kStepKeys),
        turns_(Config::kPersistent ? (operands.tasks(kQueries) - blockIdx.x + gridDim.x - 1) / gridDim.x : 1),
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

  STOKER_DEVICE Query first_query(u32 turn) const { return in_.first_query(blockIdx.x + turn * gridDim.x, kQueries); }

  STOKER_DEVICE void fill_ring() const {
#pragma unroll
    for (u32 step = 0; step < kStages; ++step)
      if (step < turns_ * steps_) fetch(step);
  }

  /// Steps are numbered through all of the block's tasks.
  STOKER_DEVICE void fetch(u32 step) const {
    const u32 stage = step % kStages, turn = Config::kPersistent ? step / steps_ : 0;
    const Query first = first_query(turn), first_key = in_.key_for(first, (step - turn * steps_) * kStepKeys);
    const bool with_queries = first_key.row == 0;
    Barrier &keys = ring().keys_arrived[stage], &values = ring().values_arrived[stage];
    arrive_expecting(keys, sizeof(Keys) + (with_queries ? kWarpgroups * sizeof(Queries) : 0));
    ring().k[stage].fetch(maps_[1], first_key, keys);
    for (int i = 0; with_queries && i < kWarpgroups; ++i)
      ring().q[turn % kQuerySlots][i].fetch(maps_[0], first + 64 * i, keys);
    arrive_expecting(values, sizeof(Values));
    ring().v[stage].fetch(maps_[2], first_key, values);
  }

  /// The last warp to leave a stage refills it, so none waits for another.
  STOKER_DEVICE void leave(u32 step) const {
    constexpr u32 kWarps = 4 * kWarpgroups;
    if (step + kStages < turns_ * steps_ && elect_one() &&
        atomicAdd(&ring().departures[step % kStages], 1) % kWarps == kWarps - 1)
      fetch(step + kStages);
    __syncwarp();
  }

  static STOKER_DEVICE void await(Barrier (&arrived)[kStages], u32 step) {
    wait(arrived[step % kStages], step / kStages);
  }

  /// A warpgroup stops at its own diagonal, unless it still has to leave a stage that another needs refilled.
  STOKER_DEVICE int end_key(u32 turn) const {
    if constexpr (!Config::kCausal) return in_.keys;
    return max(in_.keys_seen_by(first_query(turn).row + warp_ / 4 * 64 + 63), (int(steps_) - kStages) * kStepKeys + 1);
  }

  STOKER_DEVICE void attend(u32 turn) const {
    const Query first = first_query(turn) + 16 * warp_;
    const Queries& queries = ring().q[turn % kQuerySlots][warp_ / 4];
    const int end = end_key(turn);
    Rows rows;
    Scores scores;
    u32 step = turn * steps_;
    rows.load_mask(in_, first, 0);
    await(ring().keys_arrived, step);
    multiply(scores, rows, [&] { start_scores(scores, queries, step); });
#pragma unroll 1
    for (int first_key = 0;; first_key += kStepKeys, ++step) {
      const Weights weights = weigh(rows, scores, first, first_key);
      rows.count(weights);
      await(ring().values_arrived, step);
      if (kStages == 1 || in_.keys <= kStepKeys || first_key + kStepKeys >= end) {
        multiply(rows, [&] { start_sums(rows, weights, step); });
        break;
      }
      rows.load_mask(in_, first, first_key + kStepKeys);
      await(ring().keys_arrived, step + 1);
      multiply(scores, rows, [&] {
        start_scores(scores, queries, step + 1);
        start_sums(rows, weights, step);
      });
      leave(step);
    }
    if constexpr (Config::kPersistent) leave(step);
    rows.store(in_, first);
  }

  STOKER_DEVICE Weights weigh(Rows& rows, Scores& scores, const Query& first, int first_key) const {
    const bool whole = in_.keys_seen_by(first.row) - first_key >= kStepKeys;
    rows.add_mask(scores);
    if (first_key > 0 && whole) {
      const Weights weights = rows.weigh_hopefully(scores);
      if (!__any_sync(kAllLanes, weights.may_have_overflowed())) return weights;
    }
    if ((Config::kCausal || in_.keys % kStepKeys != 0) && !whole) Rows::hide_unseen(scores, in_, first, first_key);
    return rows.weigh_carefully(scores);
  }

  /// Runs the products that `start` issues as one batch, to the end.
  template <class Start>
  static STOKER_DEVICE void multiply(Rows& rows, const Start& start) {
    auto& sums = registers<Values::kCount * Values::kBlocks>(rows.sums[0]);
    pin(sums);
    begin_products();
    start();
    commit_products();
    await_products<0>();
    pin(sums);
  }

  template <class Start>
  static STOKER_DEVICE void multiply(Scores& scores, Rows& rows, const Start& start) {
    multiply(rows, start);
    pin(registers<kKeyBlocks>(scores[0]));
  }

  static STOKER_DEVICE void start_scores(Scores& scores, const Queries& queries, u32 step) {
    constexpr int kEven = kKeyBlocks / 2 * 2;  // the widths of `wgmma` go in steps of 32
    const Keys& keys = ring().k[step % kStages];
#pragma unroll
    for (int depth = 0; depth < Config::kDepth; depth += 16) {
      wgmma<T>(registers<kEven>(scores[0]), queries.at(0, depth), keys.at(0, depth), depth > 0);
      if constexpr (kEven < kKeyBlocks)
        wgmma<T>(registers<1>(scores[kEven]), queries.at(0, depth), keys.at(16 * kEven, depth), depth > 0);
    }
  }

  static STOKER_DEVICE void start_sums(Rows& rows, const Weights& weights, u32 step) {
    const Values& values = ring().v[step % kStages];
#pragma unroll
    for (int key = 0; key < kKeyBlocks; ++key) {
#pragma unroll
      for (int block = 0; block < Values::kCount * Values::kBlocks; block += Values::kBlocks) {
        wgmma_from_registers<T>(registers<Values::kBlocks>(rows.sums[block]), weights.blocks[key].words,
                                values.at(16 * key, 16 * block));
      }
    }
  }

  const TensorMap (&maps_)[3];
  const AttentionOperands<Config>& in_;
  const u32 steps_;  ///< Of each task.
  const u32 turns_;  ///< The tasks of this block.
  const u32 warp_;   ///< Through a shuffle, so that the compiler knows it to be uniform.
};

}  // namespace stoker::kernels
