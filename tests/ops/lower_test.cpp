// What lowering builds and refuses. The operators' values are tested in tests/models.
#include "ops/lower.h"

#include <gmock/gmock.h>

#include <set>

#include "network/structure.h"
#include "ops/table.h"

namespace stoker::ops {
namespace {

using network::kAbsent;
using network::TensorId;
using testing::ElementsAre;
using testing::HasSubstr;
using Ints = std::vector<int64_t>;

auto fails_with(const std::string& words) { return testing::ThrowsMessage<Error>(HasSubstr(words)); }

class Lower : public testing::Test {
 protected:
  TensorId tensor(network::Tensor tensor = {}) {
    tensor.name = fmt::format("t{}", network_.tensors.size());
    network_.tensors.push_back(std::move(tensor));
    return static_cast<TensorId>(network_.tensors.size()) - 1;
  }

  TensorId input(const Shape& shape, DType dtype = DType::f32) {
    std::vector<network::Dimension> dimensions;
    for (const Expr& extent : shape) dimensions.push_back({extent.integer().value_or(-1), ir::to_string(extent)});
    input_shapes_.push_back(shape);
    return network_.inputs.emplace_back(tensor({.dtype = dtype, .shape = dimensions}));
  }

  template <class T>
  TensorId list(const std::vector<T>& values) {
    const DType dtype = std::is_integral_v<T> ? DType::i64 : DType::f32;
    return tensor({.weights = HostTensor{dtype, {std::ssize(values)}, Bytes::adopt(values)}});
  }

  /// Adds a node, whose result becomes the network's output.
  TensorId add(const std::string& op, std::vector<TensorId> inputs,
               std::map<std::string, network::Attribute> attributes = {}) {
    network_.outputs = {tensor()};
    network_.nodes.push_back({fmt::format("n{}", network_.nodes.size()), op == "Shuffle" ? "stoker" : "", op, 21,
                              std::move(inputs), network_.outputs, std::move(attributes)});
    return network_.outputs[0];
  }

  const ir::Node& result() {
    graph_ = lower(network_, input_shapes_);
    return graph_[graph_.outputs[0]];
  }

  void expect_refusal(const std::string& words) {
    EXPECT_THAT([&] { result(); }, fails_with(words));
  }

  const Expr batch_ = ir::symbol(0, {1, 8});
  const Expr length_ = ir::symbol(1, {1, 512});
  network::Network network_;
  std::vector<Shape> input_shapes_;
  ir::Graph graph_;
};

TEST(Table, NamesEachOperatorOnce) {
  for (const Operator& row : all_operators()) EXPECT_EQ(find_operator(row.domain, row.name), &row) << row.name;
}

TEST_F(Lower, ShapeArithmeticLeavesNoTrace) {
  const TensorId x = input({batch_, length_, 768});
  const TensorId leading = add("Slice", {add("Shape", {x}), list<int64_t>({0}), list<int64_t>({2})});
  add("Reshape", {x, add("Concat", {leading, list<int64_t>({-1, 64})}, {{"axis", 0}})});
  EXPECT_THAT(result().shape, ElementsAre(batch_, length_, 12, 64));
  EXPECT_EQ(graph_.order().size(), 2);
  EXPECT_THAT(graph_.guards, testing::IsEmpty());
}

TEST_F(Lower, ASliceToTheEndKeepsItsSymbol) {
  add("Slice", {input({length_}), list<int64_t>({0}), list<int64_t>({INT64_MAX})});
  EXPECT_THAT(result().shape, ElementsAre(length_));
}

TEST_F(Lower, BroadcastingUnrelatedExtentsIsGuarded) {
  add("Add", {input({batch_}), input({length_})});
  const Expr extent = result().shape[0];
  ASSERT_EQ(graph_.guards.size(), 1);
  EXPECT_THAT(graph_.guards[0].message, HasSubstr("node 'n0' (Add)"));
  for (const Ints& sizes : {Ints{1, 5}, Ints{5, 1}, Ints{5, 5}}) {
    EXPECT_EQ(evaluate(extent, sizes), 5);
    EXPECT_TRUE(evaluate(graph_.guards[0].condition, sizes));
  }
  EXPECT_FALSE(evaluate(graph_.guards[0].condition, Ints{2, 5}));
}

TEST_F(Lower, NearestResizeByAWholeFactorOnlyIndexes) {
  add("Resize", {input({batch_, length_}), kAbsent, list<float>({1, 3})});
  const ir::Node& y = result();
  const Index i = ir::indices_of(y.shape);
  EXPECT_THAT(y.shape, ElementsAre(batch_, 3 * length_));
  EXPECT_EQ(y.as<ir::Map>()->body, graph_.at(graph_.inputs[0], {i[0], i[1] / 3}));
}

TEST_F(Lower, EinsumContractsWithAMatMul) {
  add("Einsum", {input({batch_, 4, 5}), input({batch_, 6, 5})}, {{"equation", "bik,bjk->bij"}});
  EXPECT_THAT(result().shape, ElementsAre(batch_, 4, 6));
  EXPECT_EQ(
      std::ranges::count_if(graph_.order(), [&](ir::Value value) { return graph_[value].as<ir::MatMul>() != nullptr; }),
      1);
}

TEST_F(Lower, ShuffleTransposesReshapesAndTransposes) {
  add("Shuffle", {input({2, 3, 4})},
      {{"first_transpose", Ints{2, 0, 1}}, {"reshape", Ints{0, -1}}, {"second_transpose", Ints{1, 0}}});
  const ir::Node& y = result();
  EXPECT_THAT(y.shape, ElementsAre(6, 4));
  EXPECT_EQ(graph_.at(graph_.outputs[0], {5, 1}), graph_.at(graph_.inputs[0], {1, 2, 1}));
}

TEST_F(Lower, AnOutputHasItsDeclaredType) {
  const TensorId y = add("Relu", {input({3})});
  network_.tensors[y].dtype = DType::f16;
  EXPECT_EQ(result().dtype, DType::f16);
}

TEST_F(Lower, NothingIsIgnored) {
  const TensorId x = input({3});
  add("Relu", {x}, {{"slope", 0.5F}});
  expect_refusal("node 'n0' (Relu): the attribute 'slope' is not supported");
  add("Relu", {x, x});
  expect_refusal("input 1 is not supported");
  add("Gelu", {x}, {{"approximate", "sigmoid"}});
  expect_refusal("'approximate' is 'sigmoid', but must be one of none, tanh");
}

TEST_F(Lower, MismatchesAreExplained) {
  add("Add", {input({2, 3}), input({4})});
  expect_refusal("the shapes [2, 3] and [4] do not broadcast");
  add("Add", {input({2}), input({2}, DType::f16)});
  expect_refusal("FP32[2] and FP16[2] must have the same element type");
  add("MatMul", {input({2, 3}), input({4, 5})});
  expect_refusal("must be equal, but are 3 and 4");
  add("Reshape", {input({2, 3}), list<int64_t>({4, -1})});
  expect_refusal("FP32[2, 3] cannot take the shape [4, -1]");
}

TEST_F(Lower, RanksThatDependOnDataAreRefused) {
  add("Unsqueeze", {input({6}), input({1}, DType::i64)});
  expect_refusal("depend on data");
}

TEST_F(Lower, EveryBlockerIsFoundAtOnce) {
  const TensorId x = input({batch_, 3});
  const TensorId unknown = add("Mystery", {add("Relu", {add("Enigma", {x})})});
  add("Sum", {unknown, add("Relu", {x}, {{"slope", 0.5F}})});
  std::set<int> nodes;
  for (const Blocker& blocker : find_blockers(network_)) nodes.insert(blocker.node);
  EXPECT_THAT(nodes, ElementsAre(0, 2, 3));
}

TEST_F(Lower, WhatAProfileMaySettleIsNoBlocker) {
  add("Squeeze", {input({batch_, 3})});
  EXPECT_THAT(find_blockers(network_), testing::IsEmpty());
}

TEST_F(Lower, TypesFollowEdits) {
  TypeInference inference(network_);
  const TensorId x = input({batch_, 3, 4});
  const TensorId turned = add("Transpose", {x});
  const TensorId y = add("Relu", {turned});
  EXPECT_THAT(inference.type_of(y).shape, ElementsAre(4, 3, -1));

  network_.nodes[0].attributes["perm"] = Ints{0, 2, 1};
  for (const network::Node& node : network_.nodes) inference.lower(node);
  EXPECT_THAT(inference.type_of(y).shape, ElementsAre(-1, 4, 3));

  network_.tensors[x].dtype = DType::f16;
  inference.forget(x);
  for (const network::Node& node : network_.nodes) inference.lower(node);
  EXPECT_EQ(inference.type_of(add("Neg", {y})).dtype, DType::f16);
}

TEST_F(Lower, NodesMayStandInAnyOrderAndChainsBeAnyLength) {
  constexpr int kLength = 200'000;
  TensorId x = input({1});
  for (int step = 0; step < kLength; ++step) x = add("Identity", {x});
  std::ranges::reverse(network_.nodes);
  const std::vector<int> order = network::topological_order(network_);
  EXPECT_EQ(order.size(), kLength);
  EXPECT_TRUE(std::ranges::is_sorted(order, std::greater()));
}

TEST_F(Lower, BadIdsAndNamesAreRefused) {
  const TensorId y = add("Relu", {input({1})});
  network_.tensors[y].name = "t0";
  expect_refusal("two tensors are named 't0'");
  network_.tensors[y].name = "y";
  add("Relu", {99});
  expect_refusal("refers to tensor 99");
}

}  // namespace
}  // namespace stoker::ops
