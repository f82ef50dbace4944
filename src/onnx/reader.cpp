#include "onnx/reader.h"

#include <array>
#include <cstring>
#include <set>
#include <unordered_map>

#include "base/git_lfs.h"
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
    const bool is_placeholder = name == "?" || name == "-1" || name == "None";  // written for every unknown extent
    if (dimension.has(schema::dimension::dim_value) && extent >= 0)
      dimensions.push_back({extent});
    else
      dimensions.push_back({-1, is_placeholder ? "" : name});
  }
  return dimensions;
}

/// Of subgraphs and calls of functions, together.
constexpr int kMostNesting = 48;
constexpr int kMostNodes = 1 << 20;
/// Functions that call each other can make a small file stand for any number of names and attributes.
constexpr size_t kMostInlinedBytes = size_t{256} << 20;

using Opsets = std::map<std::string, int>;
using Attributes = std::map<std::string, network::Attribute>;

Opsets with_imports(Opsets opsets, const std::vector<Message>& imports) {
  for (const Message& opset : imports)
    opsets[canonical_domain(opset.text(schema::opset::domain))] =
        static_cast<int>(opset.integer(schema::opset::version));
  return opsets;
}

/// What all the graphs of a model share.
struct Model {
  TensorReader& tensors;
  /// By domain, name and overload.
  std::map<std::array<std::string, 3>, Message> functions;
  int calls = 0;
  int nodes = 0;
  size_t inlined_bytes = 0;

  void count_inlined(size_t bytes) {
    inlined_bytes += bytes;
    STOKER_CHECK(inlined_bytes <= kMostInlinedBytes, "the calls of functions stand for more than {} MiB of nodes",
                 kMostInlinedBytes >> 20);
  }
};

/// What a copy of the attributes takes. Tensors and subgraphs are shared.
size_t bytes_of(const Attributes& attributes) {
  size_t bytes = 0;
  for (const auto& [name, attribute] : attributes) {
    bytes += name.size() + sizeof attribute;
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (std::ranges::range<T>) bytes += value.size() * sizeof value[0];
        },
        attribute);
  }
  return bytes;
}

/// What names mean in one graph, or in one call of a function.
struct Scope {
  Opsets opsets;
  Attributes arguments;  ///< Of the call.
  int depth = 0;
  std::string node_prefix;
  std::string tensor_prefix;
  std::unordered_map<std::string, TensorId> ids;

  Scope inner() const {
    STOKER_CHECK(depth < kMostNesting, "subgraphs and calls of functions are nested more than {} deep", kMostNesting);
    return {opsets, arguments, depth + 1, node_prefix};
  }
};

/// Reads one graph. The functions that it calls are inlined.
class GraphReader {
 public:
  GraphReader(Model& model, Scope scope) : model_(model), scope_(std::move(scope)) {}

  network::Network read_main(const Message& graph) && {
    read_weights(graph);
    for (const Message& input : graph.messages(schema::graph::input)) read_input(input);
    read_nodes(graph.messages(schema::graph::node));
    for (const Message& output : graph.messages(schema::graph::output)) read_output(output);
    network::validate(network_);
    return std::move(network_);
  }

 private:
  /// Whatever it names and does not make is a further input, of the subgraph and of the node.
  network::Subgraph read_subgraph(const Message& graph, network::Node& node) {
    GraphReader inner(model_, scope_.inner());
    network::Network& body = inner.network_;
    inner.read_weights(graph);
    for (const Message& input : graph.messages(schema::graph::input))
      if (const TensorId id = inner.id_of(input.text(schema::value_info::name)); !body.tensors[id].weights)
        body.inputs.push_back(id);
    inner.read_nodes(graph.messages(schema::graph::node));
    for (const Message& output : graph.messages(schema::graph::output))
      body.outputs.push_back(inner.id_of(output.text(schema::value_info::name)));

    std::set<TensorId> made(body.inputs.begin(), body.inputs.end());
    for (const network::Node& maker : body.nodes) made.insert(maker.outputs.begin(), maker.outputs.end());
    const int first = static_cast<int>(node.inputs.size());
    for (TensorId id = 0; id < std::ssize(body.tensors); ++id) {
      if (made.contains(id) || body.tensors[id].weights) continue;
      body.inputs.push_back(id);
      node.inputs.push_back(id_of(body.tensors[id].name));
    }
    return {std::make_shared<const network::Network>(std::move(body)), first,
            static_cast<int>(node.inputs.size()) - first};
  }

  void read_weights(const Message& graph) {
    network_.name = graph.text(schema::graph::name);
    for (const Message& dense : graph.messages(schema::graph::initializer))
      add_weights(id_of(dense.text(schema::tensor::name)), model_.tensors.dense(dense));
    for (const Message& sparse : graph.messages(schema::graph::sparse_initializer))
      add_weights(id_of(sparse.message(schema::sparse_tensor::values).text(schema::tensor::name)),
                  model_.tensors.sparse(sparse));
  }

  TensorId id_of(const std::string& name) {
    const auto [entry, is_new] = scope_.ids.try_emplace(name, network_.tensors.size());
    model_.count_inlined(scope_.tensor_prefix.size());
    if (is_new) network_.tensors.push_back({scope_.tensor_prefix + name});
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

  void read_nodes(const std::vector<Message>& nodes) {
    for (int position = 0; const Message& node : nodes) read_node(node, position++);
  }

  void inline_call(const network::Node& call, const Message& function) {
    const std::vector<std::string> inputs = function.texts(schema::function::input);
    const std::vector<std::string> outputs = function.texts(schema::function::output);
    STOKER_CHECK(call.inputs.size() <= inputs.size() && call.outputs.size() <= outputs.size(),
                 "it has {} inputs and {} outputs, but the function has {} and {}", call.inputs.size(),
                 call.outputs.size(), inputs.size(), outputs.size());
    model_.count_inlined(function.size() + scope_.opsets.size() * sizeof(Opsets::value_type));
    Scope scope = scope_.inner();
    scope.opsets = with_imports(scope.opsets, function.messages(schema::function::opset_import));
    scope.node_prefix = call.name + "/";
    scope.tensor_prefix = fmt::format("{}#{}/", call.name, model_.calls++);
    scope.arguments = call.attributes;
    network::Node defaults;
    read_attributes(function.messages(schema::function::attribute_proto), defaults);
    scope.arguments.merge(defaults.attributes);
    for (size_t k = 0; k < inputs.size(); ++k)
      scope.ids[inputs[k]] = k < call.inputs.size() ? call.inputs[k] : network::kAbsent;
    for (size_t k = 0; k < call.outputs.size(); ++k) {
      if (call.outputs[k] == network::kAbsent) continue;
      // An output that is an input too, or is listed twice, has its tensor already.
      if (const auto [entry, is_new] = scope.ids.try_emplace(outputs[k], call.outputs[k]); !is_new)
        network_.nodes.push_back({call.name, "", "Identity", 1, {entry->second}, {call.outputs[k]}});
    }
    std::swap(scope, scope_);
    read_nodes(function.messages(schema::function::node));
    std::swap(scope, scope_);
  }

  void read_node(const Message& source, int position) {
    network::Node node{.name = source.text(schema::node::name),
                       .domain = canonical_domain(source.text(schema::node::domain)),
                       .op = source.text(schema::node::op_type),
                       .inputs = ids_of(source.texts(schema::node::input)),
                       .outputs = ids_of(source.texts(schema::node::output))};
    node.name = scope_.node_prefix + (node.name.empty() ? fmt::format("{}_{}", node.op, position) : node.name);
    try {
      STOKER_CHECK(++model_.nodes <= kMostNodes, "the model has more than {} nodes", kMostNodes);
      STOKER_CHECK(scope_.opsets.contains(node.domain), "the model imports no opset for its domain");
      node.opset = scope_.opsets.at(node.domain);
      read_attributes(source.messages(schema::node::attribute), node);
      if (!scope_.node_prefix.empty()) model_.count_inlined(scope_.node_prefix.size() + bytes_of(node.attributes));
      const auto function = model_.functions.find({node.domain, node.op, source.text(schema::node::overload)});
      if (function != model_.functions.end()) return inline_call(node, function->second);
      // Such a node could pass for a plugin that a build has vetted, with any state and sizes.
      STOKER_CHECK(node.domain != "stoker", "only engine files may hold operators of this domain");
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

  /// One that refers to an argument which the call leaves out is left out too.
  void read_attributes(const std::vector<Message>& attributes, network::Node& node) {
    for (const Message& attribute : attributes) {
      const std::string name = attribute.text(schema::attribute::name);
      const std::string reference = attribute.text(schema::attribute::ref_attr_name);
      if (reference.empty()) {
        node.attributes.emplace(name, read_attribute(attribute, node));
      } else if (const auto argument = scope_.arguments.find(reference); argument != scope_.arguments.end()) {
        STOKER_CHECK(!std::holds_alternative<network::Subgraph>(argument->second),
                     "the attribute '{}' is a subgraph that was passed to a function, which is not supported", name);
        node.attributes.emplace(name, argument->second);
      }
    }
  }

  network::Attribute read_attribute(const Message& attribute, network::Node& node) {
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
        return model_.tensors.dense(attribute.message(field::t));
      case type::sparse_tensor:
        return model_.tensors.sparse(attribute.message(field::sparse_tensor));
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
        return read_subgraph(attribute.message(field::g), node);
      case type::type:
        return attribute.integer(field::type);  // only Optional has one, and does not need it
      default:
        fail("the attribute '{}' is of kind {}, which is not supported", attribute.text(field::name),
             attribute.integer(field::type));
    }
  }

  Model& model_;
  Scope scope_;
  network::Network network_;
};

network::Network read_network(const Message& source, TensorReader& tensors) {
  Model model{tensors};
  for (const Message& function : source.messages(schema::model::functions))
    model.functions.try_emplace({canonical_domain(function.text(schema::function::domain)),
                                 function.text(schema::function::name), function.text(schema::function::overload)},
                                function);
  return GraphReader(model, {with_imports({}, source.messages(schema::model::opset_import))})
      .read_main(source.message(schema::model::graph));
}

network::Network read_model(const Bytes& bytes, const std::string& subject, TensorReader& tensors) {
  STOKER_CHECK(!bytes.empty(), "{} is empty", subject);
  refuse_lfs_pointer(bytes.text(), subject);
  // Writers put the IR version first, which tells a damaged model from a file of another kind.
  const bool starts_as_model = bytes.data()[0] == std::byte{schema::model::ir_version << 3};
  try {
    const Message model(bytes);
    if (!model.has(schema::model::graph)) throw Malformed("it has no graph", true);
    if (!model.has(schema::model::opset_import)) throw Malformed("it names no opset", true);
    return read_network(model, tensors);
  } catch (const Malformed& error) {
    STOKER_CHECK(starts_as_model, "{} is not an ONNX model", subject);
    fail("{} is {}: {}", subject, error.ends_early ? "truncated or damaged" : "damaged", error.what());
  } catch (const Error& error) {
    fail("reading {}: {}", subject, error.what());
  }
}

/// In Hugging Face's cache, a model and its data are links to files that lie together in another folder.
TensorReader tensors_beside(const std::string& path) {
  return TensorReader({fs::absolute(path).parent_path(), fs::canonical(path).parent_path()});
}

}  // namespace

network::Network read(const Bytes& model, const std::optional<std::string>& folder) {
  std::vector<fs::path> folders;
  if (folder) folders.push_back(fs::absolute(folder->empty() ? "." : *folder));
  TensorReader tensors(std::move(folders));
  return read_model(model, "the data given as a model", tensors);
}

network::Network read_file(const std::string& path) {
  const Bytes bytes = os::map_file(path);
  TensorReader tensors = tensors_beside(path);
  return read_model(bytes, fmt::format("'{}'", path), tensors);
}

Hash hash_file(const std::string& path) {
  const Bytes bytes = os::map_file(path);
  TensorReader tensors = tensors_beside(path);
  read_model(bytes, fmt::format("'{}'", path), tensors);
  Hash hash = hash_of(bytes.text());
  for (const auto& [name, data] : tensors.files()) hash = combine(hash, hash_of(data.text()));
  return hash;
}

}  // namespace stoker::onnx
