// Small networks, and what the engine's tests share.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "base/error.h"
#include "engine/builder.h"
#include "engine/context.h"

namespace stoker::test {

inline const engine::Placement kCpu{.device = "cpu"};

/// Matches a call that throws an Error with all these words.
template <class... Words>
auto fails_with(Words... words) {
  return testing::ThrowsMessage<Error>(testing::AllOf(testing::HasSubstr(words)...));
}

struct NetworkMaker {
  network::Network network{.name = "small"};

  network::TensorId tensor(network::Tensor tensor) {
    network.tensors.push_back(std::move(tensor));
    return static_cast<network::TensorId>(network.tensors.size()) - 1;
  }
  network::TensorId input(std::string name, std::vector<network::Dimension> shape, DType dtype = DType::f32) {
    return network.inputs.emplace_back(tensor({std::move(name), dtype, std::move(shape)}));
  }
  template <class T>
  network::TensorId weights(std::string name, DType dtype, Extents shape, std::vector<T> values) {
    return tensor({.name = std::move(name), .weights = HostTensor{dtype, std::move(shape), Bytes::adopt(values)}});
  }
  /// The node and its one result have the same name.
  network::TensorId node(const std::string& name, std::string op, std::vector<network::TensorId> inputs,
                         std::map<std::string, network::Attribute> attributes = {}) {
    const network::TensorId result = tensor({name});
    network.nodes.push_back({name, "", std::move(op), 17, std::move(inputs), {result}, std::move(attributes)});
    return result;
  }
};

/// y = relu(x w + bias), for x[batch, 2] and bias[batch, 3]. A batch of -1 is dynamic.
inline network::Network dense_network(int64_t batch = -1) {
  NetworkMaker maker;
  const auto x = maker.input("x", {{batch, "batch"}, {2}});
  const auto bias = maker.input("bias", {{batch, "batch"}, {3}});
  const auto w = maker.weights<float>("w", DType::f32, {2, 3}, {1, 2, -3, 4, 5, -6});
  const auto sum = maker.node("sum", "Add", {maker.node("product", "MatMul", {x, w}), bias});
  maker.network.outputs = {maker.node("y", "Relu", {sum})};
  return maker.network;
}

/// y = x[32, 64] w[64, 128]: large enough to stay a Product.
inline network::Network wide_product() {
  NetworkMaker maker;
  const auto w = maker.weights("w", DType::f32, {64, 128}, std::vector(64 * 128, 0.5F));
  maker.network.outputs = {maker.node("y", "MatMul", {maker.input("x", {{32}, {64}}), w})};
  return maker.network;
}

inline network::Profile dense_profile(int64_t min, int64_t opt, int64_t max) {
  return {{"x", {{min, 2}, {opt, 2}, {max, 2}}}, {"bias", {{min, 3}, {opt, 3}, {max, 3}}}};
}

/// Runs dense_network on the CPU, and checks every element.
inline void expect_dense_answer(engine::Context& context, int64_t batch) {
  std::vector<float> x, bias(batch * 3, 1), y(batch * 3, -1), wanted;
  for (int row = 0; row < batch; ++row) {
    const auto first = static_cast<float>(row);
    x.insert(x.end(), {first, 1});
    wanted.insert(wanted.end(), {first + 5, 2 * first + 6, 0});
  }
  context.set_input_shape(0, {batch, 2});
  context.set_input_shape(1, {batch, 3});
  context.set_address(0, x.data());
  context.set_address(1, bias.data());
  context.set_address(2, y.data());
  EXPECT_EQ(context.shape(2), (Extents{batch, 3}));
  context.enqueue(nullptr);
  EXPECT_EQ(y, wanted);
}

inline std::shared_ptr<const engine::Engine> cpu_engine(const network::Network& network,
                                                        const network::BuildOptions& options = {}) {
  return engine::Engine::load(engine::build(network, options, kCpu, {}), kCpu, {});
}

}  // namespace stoker::test
