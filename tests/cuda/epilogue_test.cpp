// Every kind of load and store that fusion can put behind a product, in each of the templates.
#include "cuda/harness.h"

namespace stoker::test {
namespace {

using ir::Expr;
using ir::Index;
using ir::Op;

ir::Group with_every_kind(ir::Group group) {
  const Index at = ir::indices_of(group.domain);
  const Expr &batches = group.domain[0], &rows = group.domain[1], &columns = group.domain[2];
  const auto element = [&](DType dtype, const ir::Shape& shape, const Index& index, bool constant = false) {
    return group.at(add_tensor(group, dtype, shape, constant), index);
  };
  const auto store = [&](DType dtype, const ir::Shape& shape, const Index& index, const Expr& value) {
    const ir::View view = add_tensor(group, dtype, shape);
    group.stores.push_back({view.slot, view.offset_of(index), value});
  };
  const ir::Shape wider{batches, rows, columns + 24};
  const Index in_wider{at[0], at[1], at[2] + 8};

  const Expr biased = ir::accumulator() + element(DType::f32, {columns}, {at[2]}, /*constant=*/true);
  const Expr row_scale = element(DType::f32, {rows}, {at[1]});
  const Expr sliced_residual = element(DType::f16, wider, in_wider);
  const Expr shifted = select(less(0, at[1]), element(DType::f16, {rows, columns}, {at[1] - 1, at[2]}), ir::real(0));
  const Expr id = ir::minimum(ir::maximum(element(DType::i64, {rows}, {at[1]}), 0), 99);
  const Expr gathered = element(DType::f32, {100, columns}, {id, at[2]}, /*constant=*/true);
  const ir::View window = add_tensor(group, DType::f32, {rows, columns, 3});
  const Expr pooled = ir::reduce(Op::max, 3, [&](const Expr& tap) {
    return group.at(window, Index{at[1], at[2], tap});
  });

  store(DType::f16, wider, in_wider, ir::maximum(biased + sliced_residual, ir::real(0)));
  store(DType::f16, {batches, columns, rows}, {at[0], at[2], at[1]}, ir::apply(Op::gelu, {biased}));
  add_output(group, DType::f32, biased * row_scale + shifted + gathered + pooled);
  add_output(group, DType::bf16, biased * ir::apply(Op::sigmoid, {biased}));
  add_output(group, DType::boolean, less(biased, row_scale));
  return group;
}

class Epilogue : public KernelTest {
 protected:
  void check_sizes() {
    request.effort = 0;
    check(with_every_kind(matmul_group(DType::f16, 2, 70, 40, 32)));
    check(with_every_kind(conv_group(DType::f16, {1, 7, 9, 16}, 22, {{3, 1, 1, 1, 1}, {3, 2, 1, 1, 1}})));
  }
};

TEST_P(Epilogue, OfThePortableKernel) {
  family = "portable";
  request.hopper = false;
  check_sizes();
}

TEST_P(Epilogue, OfTheHopperKernel) {
  if (target().architecture != 90) GTEST_SKIP() << "the GPU is not sm_90";
  family = "hopper";
  check_sizes();
}

STOKER_RUN_ON(Epilogue, (std::vector<Machine>{{true, "sm_90"}, {false, ""}, {false, "sm_75"}}));

}  // namespace
}  // namespace stoker::test
