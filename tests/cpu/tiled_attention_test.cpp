#include <cmath>

#include "cpu/each_isa.h"

namespace stoker::test {
namespace {

using ir::Expr;

class TiledAttention : public EachIsa {
 protected:
  /// Slots: q, k, v, the result, and then a mask if there is one. Two query heads share each head of keys.
  static ir::Group attention(const ir::Attention& options, const Expr& queries, const Expr& keys,
                             DType dtype = DType::f32) {
    ir::Group group;
    group.call = ir::FusedAttention{
        options, add_tensor(group, dtype, {1, 2, queries, 3}), add_tensor(group, dtype, {1, 1, keys, 3}),
        add_tensor(group, dtype, {1, 1, keys, 7}), add_tensor(group, DType::f32, {1, 2, queries, 7})};
    return group;
  }
};
STOKER_FOR_EACH_ISA(TiledAttention);

TEST_P(TiledAttention, TakesRaggedQueriesAndKeys) {
  const Expr queries = ir::symbol(0, {0, 100}), keys = ir::symbol(1, {1, 200});
  expect_right(attention({.scale = 0.5}, queries, keys), "tiled",
               {{0, 5}, {1, 1}, {5, 197}, {20, 7}, {40, 3}, {60, 3}, {70, 2}});
  expect_right(attention({.scale = 2, .causal = 30}, 70, 100, DType::f16), "tiled");
}

TEST_P(TiledAttention, HidesMaskedKeys) {
  for (const bool zero_masked_rows : {false, true}) {
    ir::Group group = attention({.zero_masked_rows = zero_masked_rows}, 5, 100);
    ir::View mask = add_tensor(group, DType::f16, {1, 2, 5, 100});
    mask.strides[1] = 0;
    std::get<ir::FusedAttention>(group.call).mask = mask;
    Trial trial(group);
    // The first query sees no key, and the second none of the first block.
    trial.fill(mask.slot, [](int64_t k) { return k < 190 || k % 3 == 0 ? -INFINITY : static_cast<double>(k % 7); });
    const auto device = cpu::open_device();
    EXPECT_TRUE(trial.check(*device, *device->tactics(group, {}).front()));
    EXPECT_EQ(std::isnan(trial.expected(3)[0]), !zero_masked_rows);
  }
}

}  // namespace
}  // namespace stoker::test
