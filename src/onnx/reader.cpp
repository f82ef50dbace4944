#include "onnx/reader.h"

#include <cstring>
#include <set>
#include <unordered_map>

#include "base/os.h"
#include "network/structure.h"
#include "onnx/schema.h"
#include "onnx/tensor_reader.h"

namespace stoker::onnx {
namespace {

namespace fs = std::filesystem;
using network::TensorId;

std::string canonical_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

/// The tensor that a Constant node's attribute stands for.
HostTensor constant_value(const network::Attribute& attribute) {
  const auto list = []<class T>(DType dtype, const std::vector<T>& values) {
    return HostTensor{dtype, {std::ssize(values)}, Bytes::adopt(values)};
  };
  if (const auto* tensor = std::get_if<HostTensor>(&attribute)) return *tensor;
  if (const auto* value = std::get_if<int64_t>(&attribute)) return {DType::i64, {}, Bytes::copy(value, sizeof *value)};
  if (const auto* value = std::get_if<float>(&attribute)) return {DType::f32, {}, Bytes::copy(value, sizeof *value)};
  if (const auto* values = std::get_if<std::vector<int64_t>>(&attribute)) return list(DType::i64, *values);
  if (const auto* values = std::get_if<std::vector<float>>(&attribute)) return list(DType::f32, *values);
  fail("it holds strings, which are not supported");
}

std::vector<network::Dimension> read_shape(const Message& shape) {
  std::vector<network::Dimension> dimensions;
  for (const Message& dimension : shape.messages(schema::shape::dim)) {
    const int64_t extent = dimension.integer(schema::dimension::dim_value);
    const std::string name = dimension.text(schema::dimension::dim_param);
    if (dimension.has(schema::dimension::dim_value) && extent >= 0)
      dimensions.push_back({extent});
    else
      dimensions.push_back({-1, name == "?" ? "" : name});  // some exporters write "?" for every unknown extent
  }
  return dimensions;
}

class ModelReader {
 public:
  explicit ModelReader(std::vector<fs::path> folders) : tensors_(std::move(folders)) {}

  network::Network read(const Message& model) && {
    for (const Message& opset : model.messages(schema::model::opset_import))
      opsets_[canonical_domain(opset.text(schema::opset::domain))] =
          static_cast<int>(opset.integer(schema::opset::version));
    for (const Message& function : model.messages(schema::model::functions))
      functions_.emplace(canonical_domain(function.text(schema::function::domain)),
                         function.text(schema::function::name));

    const Message graph = model.message(schema::model::graph);
    network_.name = graph.text(schema::graph::name);
    for (const Message& dense : graph.messages(schema::graph::initializer))
      add_weights(id_of(dense.text(schema::tensor::name)), tensors_.dense(dense));
    for (const Message& sparse : graph.messages(schema::graph::sparse_initializer))
      add_weights(id_of(sparse.message(schema::sparse_tensor::values).text(schema::tensor::name)),
                  tensors_.sparse(sparse));
    for (const Message& input : graph.messages(schema::graph::input)) read_input(input);
    for (int position = 0; const Message& node : graph.messages(schema::graph::node)) read_node(node, position++);
    for (const Message& output : graph.messages(schema::graph::output)) read_output(output);
    network::validate(network_);
    return std::move(network_);
  }

 private:
  TensorId id_of(const std::string& name) {
    const auto [entry, is_new] = ids_.try_emplace(name, network_.tensors.size());
    if (is_new) network_.tensors.push_back({name});
    return entry->second;
  }

  std::vector<TensorId> ids_of(const std::vector<std::string>& names) {
    std::vector<TensorId> ids;
    ids.reserve(names.size());
    for (const std::string& name : names) ids.push_back(name.empty() ? network::kAbsent : id_of(name));
    return ids;
  }

  void add_weights(TensorId id, HostTensor weights) {
    network::Tensor& tensor = network_.tensors[id];
    STOKER_CHECK(!tensor.weights, "two tensors are named '{}'", tensor.name);
    tensor.weights = std::move(weights);
  }

  static Message tensor_type_of(const Message& value) {
    const Message type = value.message(schema::value_info::type);
    STOKER_CHECK(!type.has(schema::type::sequence_type) && !type.has(schema::type::map_type) &&
                     !type.has(schema::type::optional_type),
                 "'{}' is a sequence, a map or an optional; only tensors are supported as inputs and outputs",
                 value.text(schema::value_info::name));
    return type.message(schema::type::tensor_type);
  }

  void read_input(const Message& input) {
    const TensorId id = id_of(input.text(schema::value_info::name));
    network::Tensor& tensor = network_.tensors[id];
    if (tensor.weights) return;
    const Message type = tensor_type_of(input);
    if (const int64_t code = type.integer(schema::tensor_type::elem_type))
      tensor.dtype = element_type(code, tensor.name);
    if (type.has(schema::tensor_type::shape)) tensor.shape = read_shape(type.message(schema::tensor_type::shape));
    network_.inputs.push_back(id);
  }

  void read_output(const Message& output) {
    const TensorId id = id_of(output.text(schema::value_info::name));
    network::Tensor& tensor = network_.tensors[id];
    const int64_t code = tensor_type_of(output).integer(schema::tensor_type::elem_type);
    if (code != 0 && !tensor.dtype) tensor.dtype = element_type(code, tensor.name);
    network_.outputs.push_back(id);
  }

  void read_node(const Message& source, int position) {
    network::Node node{.name = source.text(schema::node::name),
                       .domain = canonical_domain(source.text(schema::node::domain)),
                       .op = source.text(schema::node::op_type),
                       .inputs = ids_of(source.texts(schema::node::input)),
                       .outputs = ids_of(source.texts(schema::node::output))};
    if (node.name.empty()) node.name = fmt::format("{}_{}", node.op, position);
    try {
      STOKER_CHECK(opsets_.contains(node.domain), "the model imports no opset for its domain");
      STOKER_CHECK(!functions_.contains({node.domain, node.op}),
                   "it calls a model-local function, which is not supported; onnx.inliner can expand it");
      node.opset = opsets_.at(node.domain);
      for (const Message& attribute : source.messages(schema::node::attribute))
        node.attributes.emplace(attribute.text(schema::attribute::name), read_attribute(attribute));
      if (node.domain.empty() && node.op == "Constant") {
        STOKER_CHECK(node.attributes.size() == 1 && node.outputs.size() == 1 && node.outputs[0] != network::kAbsent,
                     "it needs one value and one output");
        add_weights(node.outputs[0], constant_value(node.attributes.begin()->second));
        return;
      }
    } catch (const Error& error) {
      fail("{}: {}", describe(node), error.what());
    }
    network_.nodes.push_back(std::move(node));
  }

  network::Attribute read_attribute(const Message& attribute) {
    namespace field = schema::attribute;
    namespace type = schema::attribute_type;
    switch (attribute.integer(field::type)) {
      case type::f:
        return attribute.real(field::f);
      case type::i:
        return attribute.integer(field::i);
      case type::s:
        return attribute.text(field::s);
      case type::t:
        return tensors_.dense(attribute.message(field::t));
      case type::sparse_tensor:
        return tensors_.sparse(attribute.message(field::sparse_tensor));
      case type::ints:
        return attribute.integers(field::ints);
      case type::strings:
        return attribute.texts(field::strings);
      case type::floats: {
        const Bytes bytes = attribute.reals(field::floats);
        std::vector<float> values(bytes.size() / sizeof(float));
        if (!values.empty()) std::memcpy(values.data(), bytes.data(), values.size() * sizeof(float));
        return values;
      }
      case type::g:
      case type::graphs:
        fail("the attribute '{}' is a subgraph, and control flow is not supported", attribute.text(field::name));
      default:
        fail("the attribute '{}' is of kind {}, which is not supported", attribute.text(field::name),
             attribute.integer(field::type));
    }
  }

  TensorReader tensors_;
  std::map<std::string, int> opsets_;
  std::set<std::pair<std::string, std::string>> functions_;
  std::unordered_map<std::string, TensorId> ids_;
  network::Network network_;
};

network::Network read_model(const Bytes& bytes, const std::string& subject, std::vector<fs::path> folders) {
  STOKER_CHECK(!bytes.empty(), "{} is empty", subject);
  STOKER_CHECK(!bytes.text().starts_with("version https://git-lfs"),
               "{} is a Git LFS pointer, not the model itself; fetch it with 'git lfs pull'", subject);
  // Writers put the IR version first, which tells a damaged model from a file of another kind.
  const bool starts_as_model = bytes.data()[0] == std::byte{schema::model::ir_version << 3};
  try {
    const Message model(bytes);
    if (!model.has(schema::model::graph)) throw Malformed("it has no graph", true);
    if (!model.has(schema::model::opset_import)) throw Malformed("it names no opset", true);
    return ModelReader(std::move(folders)).read(model);
  } catch (const Malformed& error) {
    STOKER_CHECK(starts_as_model, "{} is not an ONNX model", subject);
    fail("{} is {}: {}", subject, error.ends_early ? "truncated or damaged" : "damaged", error.what());
  } catch (const Error& error) {
    fail("reading {}: {}", subject, error.what());
  }
}

}  // namespace

network::Network read(const Bytes& model, const std::optional<std::string>& folder) {
  std::vector<fs::path> folders;
  if (folder) folders.push_back(fs::absolute(folder->empty() ? "." : *folder));
  return read_model(model, "the data given as a model", std::move(folders));
}

network::Network read_file(const std::string& path) {
  const Bytes bytes = os::map_file(path);
  // In Hugging Face's cache, a model and its data are links to files that lie together in another folder.
  return read_model(bytes, fmt::format("'{}'", path),
                    {fs::absolute(path).parent_path(), fs::canonical(path).parent_path()});
}

}  // namespace stoker::onnx
