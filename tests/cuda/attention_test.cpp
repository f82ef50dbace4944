#include <algorithm>
#include <cfloat>
#include <cmath>

#include "cuda/compile_check.h"
#include "cuda/device.h"
#include "cuda/emulator/device.h"
#include "cuda/harness.h"

namespace stoker::test {
namespace {

struct Sizes {
  ir::Expr batch = 1, heads = 1, queries = 1, keys = 1;
  int depth = 32, value_depth = depth;
  int sharing = 1;  ///< Heads for each head of keys and values.
};

/// A slot [batch, row, head, column] with `spare` more elements before each row, seen as [batch, head, row, column].
ir::View add_heads(ir::Group& group, DType dtype, const Sizes& sizes, const ir::Expr& rows, int columns, int spare) {
  const ir::Expr row = sizes.heads * columns + spare;
  return {add_slot(group, dtype, sizes.batch * rows * row),
          spare,
          {sizes.batch, sizes.heads, rows, columns},
          {rows * row, columns, row, 1}};
}

ir::Group attention_group(const Sizes& sizes, DType dtype = DType::f16) {
  Sizes shared = sizes;
  shared.heads = sizes.heads / sizes.sharing;
  ir::Group group;
  group.call = ir::FusedAttention{{.scale = 1 / std::sqrt(sizes.depth)},
                                  add_heads(group, dtype, sizes, sizes.queries, sizes.depth, 0),
                                  add_heads(group, dtype, shared, sizes.keys, sizes.depth, 8),
                                  add_heads(group, dtype, shared, sizes.keys, sizes.value_depth, 16),
                                  add_heads(group, dtype, sizes, sizes.queries, sizes.value_depth, 8)};
  return group;
}

ir::FusedAttention& call_of(ir::Group& group) { return std::get<ir::FusedAttention>(group.call); }

/// Adds a row-major mask that is broadcast along its axes of extent 1, and returns its slot.
int add_mask(ir::Group& group, DType dtype, const ir::Shape& shape) {
  ir::FusedAttention& call = call_of(group);
  ir::View mask = add_tensor(group, dtype, shape);
  mask.shape = {call.q.shape[0], call.q.shape[1], call.q.shape[2], call.k.shape[2]};
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis].is(1)) mask.strides[axis] = 0;
  call.mask = mask;
  return mask.slot;
}

class Attention : public KernelTest {
 protected:
  Attention() {
    family = "attention";
    request.effort = 2;
  }

  /// Checks, at each of the sizes, the tactics for others that are far larger. The last resort has no tiles to cross,
  /// and is slow to emulate, so it gets only the first two.
  void check_away_from(const std::vector<int64_t>& typical, const ir::Group& group,
                       const std::vector<std::vector<int64_t>>& sizes) {
    std::vector<Trial> trials;
    trials.reserve(sizes.size());
    for (const std::vector<int64_t>& symbols : sizes) trials.emplace_back(group, symbols);
    for (const auto& tactic : device().tactics(group, {.typical_symbols = typical, .effort = 0}))
      for (const Trial& trial : std::span(trials).first(tactic->last_resort() ? 2 : trials.size()))
        EXPECT_TRUE(trial.check(device(), *tactic));
  }
};

TEST_P(Attention, OneQueryAndOneKey) { check(attention_group({.depth = 8})); }

TEST_P(Attention, RaggedLengths) {
  request.effort = 4;
  check(attention_group({.batch = 2, .heads = 3, .queries = 37, .keys = 197, .depth = 64}));
}

TEST_P(Attention, HeadSizes) {
  request.effort = 0;
  for (const auto& [depth, value_depth] : {std::pair{8, 24}, {40, 40}, {80, 16}, {128, 128}, {192, 256}})
    check(attention_group({.heads = 2, .queries = 19, .keys = 150, .depth = depth, .value_depth = value_depth}));
}

TEST_P(Attention, QuantisedResults) {
  for (const auto& [dtype, queries] : {std::pair{DType::i8, 70}, {DType::f8e4m3, 2}}) {
    ir::Group group = attention_group({.heads = 2, .queries = queries, .keys = 512, .value_depth = 40});
    const ir::View factor = add_tensor(group, DType::f32, {}, /*constant=*/true);
    ir::FusedAttention& call = call_of(group);
    call.factor = factor;
    call.out.offset = 0;
    call.out.strides = {queries * 80, 40, 80, 1};
    group.slots[call.out.slot] = {call.out.slot, dtype, queries * 80};
    // Each query sees one key, so that no result lies near the edge of a level.
    const int mask = add_mask(group, DType::f32, {1, 1, queries, 512});
    Trial trial(group);
    trial.fill(mask, [](int64_t k) { return k % 512 == k / 512 * 7 ? 0 : -INFINITY; });
    trial.fill(call.v.slot, [](int64_t k) { return k % 17 - 8; });
    trial.fill(factor.slot, [](int64_t) { return 2; });
    check(group, trial);
  }
}

TEST_P(Attention, BrainFloats) {
  if (!target().has_bf16()) GTEST_SKIP() << "the GPU has no BF16";
  check(attention_group({.heads = 2, .queries = 20, .keys = 70}, DType::bf16));
}

TEST_P(Attention, SinglesInFullPrecisionOrTf32) {
  if (!target().has_tf32()) GTEST_SKIP() << "the GPU has no TF32";
  for (const bool tf32 : {false, true}) {
    ir::Group ragged = attention_group({.batch = 2, .heads = 2, .queries = 37, .keys = 197, .depth = 64}, DType::f32);
    add_mask(ragged, DType::f32, {2, 1, 1, 197});
    ir::Group causal = attention_group(
        {.heads = 2, .queries = 70, .keys = 70, .depth = 8, .value_depth = 40, .sharing = 2}, DType::f32);
    call_of(causal).options.causal = 0;
    call_of(ragged).tf32 = call_of(causal).tf32 = tf32;
    request.effort = 2;
    check(ragged);
    request.effort = 0;
    check(causal);
  }
}

// Values of one sign, over many keys, show whether the sums drift.
TEST_P(Attention, LongSumsOfSingles) {
  if (!target().has_tf32()) GTEST_SKIP() << "the GPU has no TF32";
  const ir::Group group = attention_group({.queries = 3, .keys = 4000, .depth = 8}, DType::f32);
  Trial trial(group);
  trial.fill(group.as<ir::FusedAttention>()->v.slot, [](int64_t i) { return 1 + static_cast<double>(i % 97) / 97; });
  check(group, trial);
}

TEST_P(Attention, OperandsInOneSlot) {
  ir::Group group;
  const int slot = add_slot(group, DType::f16, 2 * 48 * 3 * 64);
  const auto third = [&](int which) { return ir::View{slot, 64 * which, {2, 2, 48, 32}, {48 * 192, 32, 192, 1}}; };
  group.call =
      ir::FusedAttention{{.scale = 0.2}, third(0), third(1), third(2), add_tensor(group, DType::f16, {2, 2, 48, 32})};
  check(group);
}

TEST_P(Attention, HeadsThatShareKeysAndValues) {
  request.effort = 0;
  ir::Group group = attention_group({.batch = 2, .heads = 3, .queries = 5, .keys = 40});
  call_of(group).k.strides[1] = call_of(group).v.strides[1] = 0;
  check(group);
}

TEST_P(Attention, GroupedHeads) {
  request.effort = 0;
  check(attention_group({.batch = 2, .heads = 6, .queries = 18, .keys = 40, .sharing = 3}));
}

TEST_P(Attention, OneQueryForEachOfGroupedHeads) {
  request.effort = 0;
  for (const int mask_heads : {0, 1, 6}) {
    ir::Group group = attention_group({.batch = 2, .heads = 6, .keys = 150, .sharing = 3});
    if (mask_heads > 0) add_mask(group, DType::f16, {2, mask_heads, 1, 150});
    if (mask_heads == 6) call_of(group).options.causal = 100;
    check(group);
  }
}

TEST_P(Attention, Causal) {
  ir::Group group = attention_group({.heads = 2, .queries = 300, .keys = 300, .depth = 16, .sharing = 2});
  call_of(group).options.causal = 0;
  check(group);
}

TEST_P(Attention, CausalWithAMaskAndAnyDiagonal) {
  const ir::Expr queries = ir::symbol(0, {1, 4096}), keys = ir::symbol(1, {1, 4096});
  ir::Group group = attention_group({1, 1, queries, keys, 8});
  add_mask(group, DType::f32, {1, 1, 1, keys});
  call_of(group).options.causal = ir::symbol(2, {0, int64_t{1} << 40});
  check_away_from({4096, 4096, 0}, group,
                  {{5, 70, int64_t{1} << 32}, {20, 400, 128}, {1, 1, 0}, {130, 193, 63}, {70, 50, 1}});
}

TEST_P(Attention, KeysSplitAmongBlocks) {
  request.effort = 0;
  const ir::Expr keys = ir::symbol(0, {1, 8192});
  const std::vector<int64_t> typical{8192, 8189};
  request.typical_symbols = typical;
  for (const int queries : {1, 3}) {
    ir::Group group =
        attention_group({.batch = 2, .heads = 2, .queries = queries, .keys = keys, .depth = 8, .sharing = 2});
    if (queries > 1) {
      add_mask(group, DType::f32, {2, 1, queries, keys});
      call_of(group).options.causal = ir::symbol(1, {0, 8192});
    }
    const plan::Tactics tactics = device().tactics(group, request);
    const auto split =
        std::ranges::find_if(tactics, [](auto& tactic) { return tactic->name().find("_split") != std::string::npos; });
    ASSERT_NE(split, tactics.end());
    for (const Trial& trial : {Trial(group, {1, 0}), Trial(group, {700, 255}), Trial(group, {8191, 8188})})
      EXPECT_TRUE(trial.check(device(), **split));
  }
}

// So many keys that L2 holds those of only two heads, which leaves the last section short.
TEST_P(Attention, CausalHeadsInSections) {
  request.effort = 0;
  ir::Group group = attention_group({.heads = 3, .queries = 70, .keys = 1, .depth = 8});
  ir::FusedAttention& call = call_of(group);
  call.k.shape[2] = call.v.shape[2] = 200'000;
  call.k.strides[2] = call.v.strides[2] = 0;
  call.options.causal = 0;
  ir::Group seen = group;
  call_of(seen).k.shape[2] = call_of(seen).v.shape[2] = 70;
  const Trial trial(seen);
  check(group, trial);
}

TEST_P(Attention, HugeScores) {
  request.effort = 0;
  ir::Group group = attention_group({.queries = 36, .keys = 1100, .depth = 8});
  Trial trial(group);
  // Small whole numbers times powers of two, so that the products are exact and the greatest ones tie.
  trial.fill(call_of(group).q.slot, [](int64_t i) { return i / 8 % 5 == 0 ? 0x1p-14 : 2048.0 * (i / 8 % 7 - 3); });
  trial.fill(call_of(group).k.slot, [](int64_t i) { return 2048 * (1 + i / 16 % 13 + i / 16 / 600); });
  check(group, trial);
}

TEST_P(Attention, AnyScale) {
  request.effort = 0;
  for (const double scale : {-0.3, 0.0, 2.0}) {
    ir::Group group = attention_group({.queries = 9, .keys = 21});
    call_of(group).options.scale = scale;
    check(group);
  }
}

TEST_P(Attention, ScoresThatKeepGrowing) {
  ir::Group group = attention_group({.queries = 36, .keys = 3000, .depth = 8});
  Trial trial(group);
  trial.fill(call_of(group).q.slot, [](int64_t i) { return 0.125 * static_cast<double>((i >> 3) - 4); });
  trial.fill(call_of(group).k.slot, [](int64_t i) { return static_cast<double>(i >> 4) / 100; });
  check(group, trial);
}

TEST_P(Attention, MasksOfAnyTypeAndStrides) {
  request.effort = 0;
  const std::pair<DType, ir::Shape> masks[] = {{DType::f32, {2, 1, 1, 50}},
                                               {DType::f16, {1, 3, 21, 50}},
                                               {DType::f64, {2, 1, 21, 50}},
                                               {DType::bf16, {2, 3, 21, 1}}};
  for (const auto& [dtype, shape] : masks) {
    ir::Group group = attention_group({.batch = 2, .heads = 3, .queries = 21, .keys = 50});
    add_mask(group, dtype, shape);
    check(group);
  }
}

TEST_P(Attention, RowsThatAreMaskedOut) {
  constexpr int kKeys = 1101;
  constexpr double kHiding[] = {-INFINITY, -FLT_MAX, -1e30, -1e4};
  for (const bool zero_masked_rows : {false, true}) {
    ir::Group group = attention_group({.queries = 16, .keys = kKeys, .depth = 16});
    call_of(group).options.zero_masked_rows = zero_masked_rows;
    const int mask = add_mask(group, DType::f32, {1, 1, 16, kKeys});
    Trial trial(group);
    trial.fill(mask, [&](int64_t i) {
      const int64_t row = i / kKeys, key = i % kKeys;
      const bool hidden[] = {true, key > 0, key < kKeys - 2, key % 3 != 0};
      return hidden[row / 4] ? kHiding[row % 4] : 0;
    });
    check(group, trial);
  }
}

TEST_P(Attention, NanReachesItsRowAlone) {
  ir::Group group = attention_group({.queries = 5, .keys = 900, .depth = 8});
  const int mask = add_mask(group, DType::f32, {1, 1, 5, 900});
  Trial trial(group);
  trial.fill(mask, [](int64_t i) { return i == 900 + 700 ? NAN : i == 3 * 900 + 2 ? INFINITY : 0; });
  check(group, trial);
}

TEST_P(Attention, SizesFarFromTheTypical) {
  const ir::Expr batch = ir::symbol(0, {1, 64}), queries = ir::symbol(1, {1, 4096}), keys = ir::symbol(2, {1, 4096});
  for (const bool masked : {false, true}) {
    ir::Group group = attention_group({batch, 1, queries, keys, masked ? 8 : 32, masked ? 40 : 8});
    if (masked) add_mask(group, DType::f32, {batch, 1, 1, keys});
    check_away_from({64, 2048, 1024}, group, {{1, 1, 1}, {2, 17, 64}, {1, 130, 450}});
  }
}

STOKER_RUN_ON(Attention, all_machines());

TEST(AttentionKernels, CompileForEveryGpu) {
  ir::Group group = attention_group({.heads = 12, .queries = 128, .keys = 128, .depth = 64});
  add_mask(group, DType::f32, {1, 1, 1, 128});
  expect_to_compile(group, "attention");
}

TEST(AttentionKernels, CompileForTheWidestHeadsOfSingles) {
  if (!has_nvrtc()) GTEST_SKIP() << "there is no NVRTC";
  const ir::Group group = attention_group({.queries = 128, .keys = 128, .depth = 256}, DType::f32);
  const auto device = cuda::absent_device(cuda::target_named("sm_86"), {});
  const plan::Tactics tactics = device->tactics(group, {.effort = 0});
  ASSERT_TRUE(tactics.at(0)->name().starts_with("attention"));
  plan::Binaries binaries;
  EXPECT_NO_THROW(tactics[0]->compile(binaries));
}

TEST(AttentionKernels, CompileWhenSplit) {
  expect_to_compile(attention_group({.heads = 4, .keys = 8192, .sharing = 4}), "attention");
}

TEST(AttentionKernels, CompileWhenCausal) {
  ir::Group group = attention_group({.heads = 4, .queries = 256, .keys = 256, .sharing = 2});
  call_of(group).options.causal = 0;
  expect_to_compile(group, "attention");
}

// With one multiprocessor, a small problem gets the tilings of a large one.
TEST(AttentionOnATinyGpu, BlocksTakeTaskAfterTask) {
  ir::Target target = cuda::target_named("sm_90");
  target.multiprocessors = 1;
  const auto device = emulator::open_device(target);
  for (const int keys : {30, 300}) {
    const ir::Group group = attention_group({.batch = 3, .heads = 7, .queries = 9, .keys = keys, .value_depth = 8});
    const plan::Tactics tactics = device->tactics(group, {.effort = 5});
    const auto found =
        std::ranges::find_if(tactics, [](auto& tactic) { return tactic->name().ends_with("persistent"); });
    ASSERT_NE(found, tactics.end());
    EXPECT_TRUE(Trial(group).check(*device, **found));
  }
}

}  // namespace
}  // namespace stoker::test
