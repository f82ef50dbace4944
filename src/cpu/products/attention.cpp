// Attention for a panel of queries at a time, over blocks of keys, so that the scores never leave the cache. Everything
// is transposed, with the queries along the vectors: the keys and values are then read where they lie, and the softmax
// needs no sum across a vector.
#include <algorithm>
#include <cmath>
#include <utility>

#include "cpu/products/float_operand.h"
#include "cpu/products/multiply.h"
#include "cpu/products/tile_routine.h"
#include "cpu/tactics.h"
#include "cpu/vector_math.h"
#include "ir/levels.h"
#include "plan/sizes.h"

namespace stoker::cpu {
namespace {

constexpr int64_t kMostKeys = 96;

/// One block's step of the running softmax. The arrays have rows of one panel of queries.
struct SoftmaxStep {
  int64_t keys, features;
  float scale;
  float* scores;      ///< [key]: products, which become weights.
  const float* mask;  ///< [key], or null.
  int64_t hidden;     ///< Key j is hidden from the queries before `hidden` + j.
  float* greatest;
  float* totals;
  float* mixed;  ///< [feature]
};

template <int kWidth>
void weigh(const SoftmaxStep& given) {
  const SoftmaxStep step = given;
  const auto for_each_query = [](const auto& work) {
#pragma omp simd
    for (int query = 0; query < kWidth; ++query) work(query);
  };
  float greatest[kWidth], totals[kWidth] = {}, fading[kWidth];
  std::copy_n(step.greatest, kWidth, greatest);
  for (int64_t key = 0; key < step.keys; ++key) {
    static constexpr float kNoMask[kWidth] = {};
    const float* mask = step.mask ? step.mask + key * kWidth : kNoMask;
    float* scores = step.scores + key * kWidth;
    const int hidden = static_cast<int>(std::clamp<int64_t>(step.hidden + key, 0, kWidth));
    for_each_query([&](int query) {
      const float sum = scores[query] * step.scale + mask[query];
      const float score = scores[query] = query < hidden ? -INFINITY : sum;
      greatest[query] = greatest[query] > score ? greatest[query] : score;
    });
  }
  for_each_query([&](int query) {
    const float before = std::exchange(step.greatest[query], greatest[query]);
    greatest[query] = greatest[query] == -INFINITY ? 0 : greatest[query];  // so that a hidden key weighs 0, not NaN
    fading[query] = vector_math::exp_of_negative(before - greatest[query]);
  });
  for (float* scores = step.scores; scores != step.scores + step.keys * kWidth; scores += kWidth)
    for_each_query([&](int query) {
      totals[query] += scores[query] = vector_math::exp_of_negative(scores[query] - greatest[query]);
    });
  for_each_query([&](int query) { step.totals[query] = step.totals[query] * fading[query] + totals[query]; });
  for (float* mixed = step.mixed; mixed != step.mixed + step.features * kWidth; mixed += kWidth)
    for_each_query([&](int query) { mixed[query] *= fading[query]; });
}

using Weigher = void (*)(const SoftmaxStep&);

/// By the number of vectors, less one.
template <class Set, int... kLess>
std::vector<Weigher> weighers_of(std::integer_sequence<int, kLess...> /*cases*/) {
  return {Set::template run<weigh<(kLess + 1) * Set::kLanes>>...};
}

std::vector<Weigher> weighers_for(Isa isa) {
  return with_isa(
      isa, []<class Set>(Set) { return weighers_of<Set>(std::make_integer_sequence<int, kMostVectors<Set>>()); });
}

/// Fills tiles from a view [batch, head, query, x], taken as [batch, head, x, query].
TileRoutine transposing(const ir::Group& group, ir::View view) {
  std::swap(view.shape[2], view.shape[3]);
  std::swap(view.strides[2], view.strides[3]);
  return TileRoutine::filling(group, view.shape, group.at(view, ir::indices_of(view.shape)));
}

TileRoutine storing(const ir::Group& group) {
  const auto& call = *group.as<ir::FusedAttention>();
  ir::Expr result = ir::accumulator();
  if (call.factor) result = ir::quantised(result * group.at(*call.factor, {}), group.slots[call.out.slot].dtype);
  return TileRoutine::draining(group, call.out.shape,
                               {{call.out.slot, call.out.offset_of(ir::indices_of(call.out.shape)), result}});
}

class AttentionKernel : public plan::Kernel {
 public:
  explicit AttentionKernel(const ir::Group& group)
      : call_(*group.as<ir::FusedAttention>()),
        k_(group, call_.k, workspace_bytes_),
        v_(group, call_.v, workspace_bytes_),
        read_queries_(transposing(group, call_.q)),
        store_(storing(group)) {
    if (call_.mask) read_mask_ = transposing(group, *call_.mask);
  }

  size_t workspace_bytes() const override { return workspace_bytes_; }

  void run(const plan::Arguments& arguments) const override {
    const Extents out = plan::evaluate_all(call_.out.shape, arguments.symbols);
    if (element_count(out) == 0) return;
    const FloatOperand::Sized k = k_.fetch(arguments), v = v_.fetch(arguments);
    const int64_t panels = ceil_div(out[2], multiplier_.widest);
    const double terms = static_cast<double>(k.shape[2] * (k.shape[3] + out[3]));
    const int threads = threads_for(terms * static_cast<double>(out[0] * out[1] * multiplier_.padded(out[2])) / 4);
    share_tasks(out[0] * out[1] * panels, threads, [&](int64_t task) {
      const int64_t head = task / panels % out[1];
      attend(arguments, k, v, task / panels / out[1], head, head / (out[1] / k.shape[1]),
             part_of(out[2], panels, task % panels, multiplier_.lanes));
    });
  }

 private:
  void attend(const plan::Arguments& arguments, const FloatOperand::Sized& k, const FloatOperand::Sized& v,
              int64_t batch, int64_t head, int64_t shared_head, Range queries) const {
    const int64_t depth = k.shape[3], features = v.shape[3], width = multiplier_.padded(queries.count);
    thread_local Scratch float_scratch, pointer_scratch;
    float* const q = float_scratch.take<float>((depth + features + 2 + 2 * kMostKeys) * width);
    float* const mixed = q + depth * width;
    float* const totals = mixed + features * width;
    float* const mask = totals + width;
    float* const greatest = mask + kMostKeys * width;
    float* const scores = greatest + width;
    std::fill(q, read_mask_ ? greatest : mask, 0.0F);
    std::fill_n(greatest, width, -INFINITY);
    read_queries_.run(arguments, {{batch}, {head}, {0, depth}, queries}, {q, width});

    const float** const key_rows = pointer_scratch.take<const float*>(kMostKeys + features);
    const float** const value_columns = key_rows + kMostKeys;
    for (int64_t feature = 0; feature < features; ++feature)
      value_columns[feature] = v.first + batch * v.strides[0] + shared_head * v.strides[1] + feature;

    const int64_t diagonal = call_.options.causal ? ir::evaluate(*call_.options.causal, arguments.symbols) : k.shape[2];
    const int64_t seen = std::min(k.shape[2], queries.end() + diagonal);
    const int64_t blocks = ceil_div(seen, kMostKeys);
    for (int64_t block = 0; block < blocks; ++block) {
      const Range keys = part_of(seen, blocks, block, kRowsAtOnce);
      for (int64_t key = 0; key < keys.count; ++key)
        key_rows[key] = k.first + batch * k.strides[0] + shared_head * k.strides[1] + (keys.first + key) * k.strides[2];
      multiplier_.dense({.rows = keys.count,
                         .length = depth,
                         .a = key_rows,
                         .b = q,
                         .columns = width,
                         .sums = scores,
                         .sums_pitch = width});
      if (read_mask_) read_mask_->run(arguments, {{batch}, {head}, keys, queries}, {mask, width});
      weighers_[width / multiplier_.lanes - 1]({keys.count, features, static_cast<float>(call_.options.scale), scores,
                                                read_mask_ ? mask : nullptr, keys.first - diagonal - queries.first,
                                                greatest, totals, mixed});
      multiplier_.dense({.rows = features,
                         .length = keys.count,
                         .a = value_columns,
                         .a_offset = keys.first * v.strides[2],
                         .a_step = v.strides[2],
                         .b = scores,
                         .columns = width,
                         .sums = mixed,
                         .sums_pitch = width,
                         .adds = true});
    }

    for (int64_t query = 0; query < queries.count; ++query)
      totals[query] = totals[query] == 0 && call_.options.zero_masked_rows ? 0 : 1 / totals[query];
    for (int64_t feature = 0; feature < features; ++feature)
      for (int64_t query = 0; query < queries.count; ++query) mixed[feature * width + query] *= totals[query];
    store_.run(arguments, {{batch}, {head}, queries, {0, features}}, {mixed, 1, width});
  }

  const ir::FusedAttention& call_;
  Multiplier multiplier_{usable_isa()};
  std::vector<Weigher> weighers_ = weighers_for(usable_isa());
  size_t workspace_bytes_ = 0;
  FloatOperand k_, v_;
  TileRoutine read_queries_;
  std::optional<TileRoutine> read_mask_;
  TileRoutine store_;
};

}  // namespace

std::unique_ptr<plan::Kernel> load_tiled_attention(const ir::Group& group) {
  return std::make_unique<AttentionKernel>(group);
}

}  // namespace stoker::cpu
