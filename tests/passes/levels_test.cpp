#include "ir/levels.h"

#include <set>

#include "passes/sketch.h"

namespace stoker::passes {
namespace {

class Levels : public Sketch {
 protected:
  Levels() {
    options.calibrated = {"layer"};
    graph.set_origins({"layer"});
  }

  Value rounded(Value x, double scale, DType dtype = DType::i8) {
    const Value levels = graph.map(dtype, graph[x].shape, [&](const ir::Index& index) {
      return quantised(graph.at(x, index) / ir::real(scale), dtype);
    });
    return each([&](const Expr& level) { return cast(level, DType::f32) * ir::real(scale); }, levels);
  }

  static std::vector<DType> temporaries(const ir::Program& program) {
    std::vector<DType> types;
    for (const ir::Group& step : program.steps)
      for (const int slot : step.written_slots())
        if (program.buffers[step.slots[slot].buffer].kind == ir::Buffer::Kind::temporary)
          types.push_back(step.slots[slot].dtype);
    return types;
  }
};

TEST_F(Levels, ActivationsStayBytesThroughShortcutsAndConcatenations) {
  const Value x = rounded(input({2, 32, 8, 8}), 0.03);
  const Value block = relu(add(conv(rounded(relu(conv(x, 32, 3)), 0.05), 32), x));
  const Value joined = concat(graph, {block, conv(x, 16, 5)}, 1);
  const ir::Program program = compiled({conv(rounded(joined, 0.07), 16)});
  EXPECT_EQ(program.steps.size(), 5);
  EXPECT_EQ(temporaries(program), std::vector(4, DType::i8));
}

TEST_F(Levels, LayersThatDifferInScaleShareAKernel) {
  Value x = input({64, 32});
  for (const double scale : {0.03, 0.05, 0.07, 0.11}) x = relu(linear(rounded(x, scale, DType::u8), 32));
  const ir::Program program = compiled({x});
  std::set<std::string> kernels;
  for (const ir::Group& step : program.steps) kernels.insert(to_string(step));
  EXPECT_EQ(program.steps.size(), 5);
  EXPECT_EQ(kernels.size(), 3);
}

TEST_F(Levels, AttentionStoresLevelsUnlessAnotherReadsIt) {
  const Value heads = input({1, 2, 40, 16});
  const Value mixed = attention(graph, heads, heads, heads, {}, {});
  const Value result =
      linear(rounded(reshape(graph, transpose(graph, mixed, {0, 2, 1, 3}), {40, 32}), 0.03, DType::f8e4m3), 32);
  EXPECT_EQ(temporaries(compiled({result})).back(), DType::f8e4m3);
  EXPECT_TRUE(compiled({result}).steps.end()[-2].as<ir::FusedAttention>());
  EXPECT_EQ(compiled({result, mixed}).steps.size(), compiled({result}).steps.size() + 2);
}

TEST_F(Levels, ActivationsAreRoughOnlyInHalfPrecision) {
  const Value result = linear(rounded(unary(ir::Op::gelu, input({4, 32})), 0.03), 32);
  EXPECT_TRUE(compiled({result}).steps[0].rough_levels);
  options.narrow_type = DType::f32;
  EXPECT_FALSE(compiled({result}).steps[0].rough_levels);
}

TEST_F(Levels, AGpuWithoutFp8MultipliesReals) {
  options.target.architecture = 86;
  const ir::Group product = compiled({linear(rounded(input({4, 32}), 0.03, DType::f8e4m3), 32)}).steps.back();
  EXPECT_EQ(product.slots[product.as<ir::Product>()->a.slot].dtype, DType::f16);
}

}  // namespace
}  // namespace stoker::passes
