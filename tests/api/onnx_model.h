// Writes small ONNX files. The numbers are those of onnx.proto's fields.
#pragma once

#include <protozero/pbf_writer.hpp>

#include <string>
#include <vector>

namespace api_test {

struct OnnxValue {
  static constexpr int kFloat = 1, kInt64 = 7;

  std::string name;
  int type = kFloat;
  std::vector<int64_t> shape;
};

struct OnnxWeights {
  template <class T>
  OnnxWeights(std::string name, std::vector<int64_t> shape, const std::vector<T>& values)
      : described{std::move(name), sizeof(T) == 4 ? OnnxValue::kFloat : OnnxValue::kInt64, std::move(shape)},
        bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)) {}

  OnnxValue described;
  std::string bytes;
};

struct OnnxNode {
  std::string name, op;
  std::vector<std::string> inputs, outputs;
};

inline void write_value(protozero::pbf_writer value, const OnnxValue& described) {
  value.add_string(1, described.name);
  protozero::pbf_writer type(value, 2);
  protozero::pbf_writer tensor(type, 1);
  tensor.add_int32(1, described.type);
  protozero::pbf_writer shape(tensor, 2);
  for (const int64_t extent : described.shape) protozero::pbf_writer(shape, 1).add_int64(1, extent);
}

inline void write_node(protozero::pbf_writer node, const OnnxNode& described) {
  for (const std::string& input : described.inputs) node.add_string(1, input);
  for (const std::string& output : described.outputs) node.add_string(2, output);
  node.add_string(3, described.name);
  node.add_string(4, described.op);
}

inline void write_weights(protozero::pbf_writer tensor, const OnnxWeights& weights) {
  for (const int64_t extent : weights.described.shape) tensor.add_int64(1, extent);
  tensor.add_int32(2, weights.described.type);
  tensor.add_string(8, weights.described.name);
  tensor.add_bytes(9, weights.bytes);
}

inline std::string onnx_model(const std::vector<OnnxValue>& inputs, const std::vector<OnnxNode>& nodes,
                              const std::vector<OnnxValue>& outputs,
                              const std::vector<OnnxWeights>& initializers = {}) {
  std::string file;
  protozero::pbf_writer model(file);
  model.add_int64(1, 8);
  protozero::pbf_writer(model, 8).add_int64(2, 17);
  protozero::pbf_writer graph(model, 7);
  for (const OnnxNode& node : nodes) write_node({graph, 1}, node);
  for (const OnnxWeights& weights : initializers) write_weights({graph, 5}, weights);
  for (const OnnxValue& input : inputs) write_value({graph, 11}, input);
  for (const OnnxValue& output : outputs) write_value({graph, 12}, output);
  graph.commit();
  return file;
}

}  // namespace api_test
