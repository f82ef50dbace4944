#include "cuda/compile_check.h"
#include "cuda/harness.h"

namespace stoker::test {
namespace {

ir::Product& product_of(ir::Group& group) { return std::get<ir::Product>(group.call); }

ir::Group stored(ir::Group group) {
  add_output(group, group.slots[0].dtype, ir::accumulator());
  return group;
}

/// Gives the view dense strides in this order of its axes, outermost first.
void reorder(ir::View& view, const std::vector<int>& order) {
  ir::Expr stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    view.strides[*axis] = stride;
    stride = stride * view.shape[*axis];
  }
}

class PortableProduct : public KernelTest {
 protected:
  PortableProduct() {
    family = "portable";
    request.hopper = false;
    request.effort = 0;
  }

  void check_packed(ir::Group group, const ir::Packing& packing) {
    ir::Product& product = product_of(group);
    const ir::Expr columns = product.b.shape[1], depth = product.b.shape[2];
    product.packing = packing;
    product.b = add_tensor(group, DType::u8, {1, columns, depth / packing.per_byte()}, /*constant=*/true);
    product.keys = add_tensor(group, DType::u32, {1, columns, depth / packing.block}, /*constant=*/true);
    const int keys = product.keys.slot;
    group = stored(group);
    Trial trial(group);
    trial.fill(keys, [](int64_t k) { return 0x3C000000 + k % 4001 * 0x1300 + k % 13; });
    check(group, trial);
  }
};

TEST_P(PortableProduct, EveryTiling) {
  request.effort = 5;
  check(stored(matmul_group(DType::f16, 2, 137, 136, 328)));
  check(stored(matmul_group(DType::f32, 1, 130, 132, 148)));
}

TEST_P(PortableProduct, BrainFloats) {
  if (!target().has_bf16()) GTEST_SKIP() << "the GPU has no BF16";
  check(stored(matmul_group(DType::bf16, 1, 50, 40, 72)));
}

TEST_P(PortableProduct, Levels) {
  const ir::WindowAxis same{3, 1, 1, 1, 1};
  for (const DType dtype : {DType::i8, DType::u8, DType::f8e4m3}) {
    if (is_real(dtype) && !target().has_fp8()) continue;
    check(requantised(matmul_group(dtype, 2, 37, 40, 400)));
    check(requantised(conv_group(dtype, {1, 5, 6, 19}, 21, {same, same})));
  }
}

TEST_P(PortableProduct, PackedWeights) {
  for (const auto& [packing, rows, depth] :
       {std::tuple{ir::Packing{4, 16}, 1, 1200}, {{8, 32}, 70, 160}, {{4, 48}, 300, 48}}) {
    const DType dtype = target().has_bf16() && rows == 70 ? DType::bf16 : DType::f16;
    family = rows == 300 ? "" : "portable";
    check_packed(matmul_group(dtype, 1, rows, 44, depth), packing);
  }
}

TEST_P(PortableProduct, FewRows) {
  family = "few_rows";
  request.effort = GetParam().emulated ? 0 : 5;
  const DType dtype = target().has_bf16() ? DType::bf16 : DType::f16;
  check_packed(matmul_group(DType::f16, 1, 1, 7, 9504), {4, 32});
  check_packed(matmul_group(dtype, 1, 11, 70, 1040), {8, 16});
  // Tuned for three rows, it must still be right for more than a tile of them.
  const ir::Expr rows = ir::symbol(0, {1, 20});
  ir::Group group = matmul_group(DType::f16, 1, rows, 14, 4712);
  add_output(group, DType::f32, ir::accumulator() + add_input(group, DType::f16));
  tuned_for = {3};
  check(group, {19});
}

TEST_P(PortableProduct, SizesOfEveryAlignment) {
  for (const DType dtype : {DType::f16, DType::f32})
    for (const int size : {1, 19, 34, 44}) check(stored(matmul_group(dtype, 3, size, size, size)));
}

TEST_P(PortableProduct, TransposedOperands) {
  for (const auto& [dtype, tf32] : {std::pair{DType::f16, false}, {DType::f32, false}, {DType::f32, true}}) {
    for (const int size : {40, 37}) {
      for (const bool a_transposed : {false, true}) {
        ir::Group group = matmul_group(dtype, 2, size + 16, size, 75);
        product_of(group).tf32 = tf32;
        reorder(a_transposed ? product_of(group).a : product_of(group).b, {0, 2, 1});
        check(stored(group));
      }
    }
  }
}

TEST_P(PortableProduct, RaggedSizesInsideAlignedLines) {
  const ir::WindowAxis same{3, 1, 1, 1, 1};
  for (const DType dtype : {DType::f16, DType::f32}) {
    for (ir::Group group : {matmul_group(dtype, 2, 20, 24, 40), conv_group(dtype, {1, 5, 6, 40}, 24, {same, same})}) {
      ir::Product& product = product_of(group);
      product.a.shape.back() = product.b.shape.back() = 35;
      product.b.shape[1] = group.domain[2] = 21;
      check(stored(group));
      product.b.strides[1] = 1;
      product.b.strides.back() = 24;
      group.slots[product.b.slot].count = 16 * 24 * 40;
      check(stored(group));
    }
  }
}

TEST_P(PortableProduct, OffsetAndBroadcastViews) {
  ir::Group group = matmul_group(DType::f16, 3, 20, 24, 64);
  ir::Product& product = product_of(group);
  product.a.offset = 2;
  product.a.shape[2] = product.b.shape[2] = 32;
  product.b.strides = {0, 64, 2};
  group.slots[product.b.slot].constant = false;
  check(stored(group));
}

TEST_P(PortableProduct, BiasResidualAndTwoOutputs) {
  for (const int columns : {48, 22}) {
    ir::Group group = matmul_group(DType::f16, 2, 70, columns, 32);
    const ir::View bias = add_tensor(group, DType::f32, {columns}, /*constant=*/true);
    const ir::Expr sum = ir::accumulator() + group.at(bias, ir::Index{ir::index(2, columns)});
    add_output(group, DType::f16, ir::maximum(sum + add_input(group, DType::f16), 0));
    add_output(group, DType::f32, sum);
    check(group);
  }
}

TEST_P(PortableProduct, ConvolutionsOfEveryRank) {
  const ir::WindowAxis same{3, 1, 1, 1, 1}, strided{3, 2, 1, 0, 1}, dilated{2, 1, 3, 2, 0};
  for (const DType dtype : {DType::f16, DType::f32}) {
    check(stored(conv_group(dtype, {2, 29, 3}, 16, {dilated})));
    check(stored(conv_group(dtype, {2, 9, 11, 24}, 40, {same, strided})));
    check(stored(conv_group(dtype, {1, 5, 6, 7, 8}, 9, {strided, dilated, same})));
    check(stored(conv_group(dtype, {2, 3, 4, 3, 5, 2}, 4, {same, dilated, strided, same})));
  }
}

TEST_P(PortableProduct, GroupedConvolutions) {
  const ir::WindowAxis same{3, 1, 1, 1, 1};
  for (const int groups : {2, 4, 16}) check(stored(conv_group(DType::f16, {2, 7, 6, 16}, 32, {same, same}, groups)));
}

TEST_P(PortableProduct, ConvolutionOfOtherLayouts) {
  const ir::WindowAxis axis{3, 2, 1, 1, 1};
  for (const std::vector<int>& order : {std::vector{0, 1, 4, 2, 3}, {0, 2, 3, 4, 1}, {0, 3, 2, 1, 4}}) {
    ir::Group group = conv_group(DType::f16, {2, 9, 8, 8}, 24, {axis, axis});
    reorder(product_of(group).a, {0, 3, 1, 2});
    reorder(product_of(group).b, order);
    check(stored(group));
  }
}

TEST_P(PortableProduct, PixelsThatOverlap) {
  // Each pixel of the view is eight of the image's, of four channels.
  ir::Group group = conv_group(DType::f16, {2, 13, 9, 32}, 16, {{7, 2, 1, 3, 3}, {1, 2}});
  product_of(group).a.strides = {13 * 16 * 4, 16 * 4, 4, 1};
  group.slots[0].count = 2 * 13 * 16 * 4;
  check(stored(group));
}

TEST_P(PortableProduct, SymbolicSizes) {
  const ir::Expr first = ir::symbol(0, {0, 200}), second = ir::symbol(1, {1, 200});
  const ir::WindowAxis strided{3, 2, 1, 1, 1};
  for (const std::vector<int64_t>& symbols : {std::vector<int64_t>{0, 3}, {1, 1}, {7, 21}}) {
    check(stored(matmul_group(DType::f16, 2, second, second, first)), symbols);
    check(stored(conv_group(DType::f16, {first, second, second, 8}, 16, {strided, strided})), symbols);
  }
}

STOKER_RUN_ON(PortableProduct, all_machines());

TEST(PortableProductKernel, CompilesForEveryGpu) {
  ir::Group group = matmul_group(DType::f32, 1, 64, 64, 62);
  product_of(group).tf32 = true;
  expect_to_compile(stored(group), "portable");
}

}  // namespace
}  // namespace stoker::test
