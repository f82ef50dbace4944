#include "engine/file/contents.h"
#include "engine/file/flat.h"
#include "lasting_generated.h"
#include "network/structure.h"

namespace stoker::engine::file {
namespace {

/// The verifier does not check the alignment of the elements.
template <class T>
std::vector<T> copy_of(const flatbuffers::Vector<T>* values) {
  std::vector<T> copy(values->size());
  std::copy_n(values->Data(), copy.size() * sizeof(T), reinterpret_cast<uint8_t*>(copy.data()));
  return copy;
}

DType read_dtype(int code) {
  const std::optional<DType> dtype = dtype_from_onnx(code);
  STOKER_CHECK(dtype, "no element type has the code {}", code);
  return *dtype;
}

HostTensor read_array(const schema::Array& array, const Bytes& weights) {
  HostTensor tensor{read_dtype(array.dtype()), copy_of(array.shape()), weights.slice(array.offset(), array.size())};
  const size_t bytes = size_of(tensor.dtype);
  STOKER_CHECK(tensor.data.size() % bytes == 0 && tensor.data.size() / bytes == tensor.count(),
               "a {} array of shape {} has {} bytes", info(tensor.dtype).label, to_string(tensor.shape), array.size());
  return tensor;
}

network::Tensor read_tensor(const schema::Tensor& stored, const Bytes& weights) {
  network::Tensor tensor{stored.name()->str()};
  if (stored.dtype() != 0) tensor.dtype = read_dtype(stored.dtype());
  if (stored.shape())
    tensor.shape = mapped(*stored.shape()->dimensions(), [](const schema::Dimension* dimension) {
      return network::Dimension{dimension->extent(), dimension->name()->str()};
    });
  if (stored.weights()) tensor.weights = read_array(*stored.weights(), weights);
  return tensor;
}

network::Network read_network(const schema::Network& stored, const Bytes& weights);

network::Attribute read_attribute(const schema::Attribute& stored, const Bytes& weights) {
  if (const auto* integer = stored.value_as_Integer()) return integer->value();
  if (const auto* real = stored.value_as_Real()) return real->value();
  if (const auto* text = stored.value_as_Text()) return text->value()->str();
  if (const auto* integers = stored.value_as_Integers()) return copy_of(integers->values());
  if (const auto* reals = stored.value_as_Reals()) return copy_of(reals->values());
  if (const auto* texts = stored.value_as_Texts())
    return mapped(*texts->values(), [](const flatbuffers::String* text) { return text->str(); });
  if (const auto* array = stored.value_as_Array()) return read_array(*array, weights);
  if (const auto* subgraph = stored.value_as_Subgraph())
    return network::Subgraph{std::make_shared<const network::Network>(read_network(*subgraph->network(), weights)),
                             subgraph->first_capture(), subgraph->captures()};
  fail("attribute '{}' is of no known kind", stored.name()->str());
}

network::Node read_node(const schema::Node& stored, const Bytes& weights) {
  network::Node node{stored.name()->str(), stored.domain()->str(),   stored.op()->str(),
                     stored.opset(),       copy_of(stored.inputs()), copy_of(stored.outputs())};
  for (const schema::Attribute* attribute : *stored.attributes())
    node.attributes.emplace(attribute->name()->str(), read_attribute(*attribute, weights));
  return node;
}

network::Network read_network(const schema::Network& stored, const Bytes& weights) {
  return {stored.name()->str(),
          mapped(*stored.tensors(), [&](const schema::Tensor* tensor) { return read_tensor(*tensor, weights); }),
          mapped(*stored.nodes(), [&](const schema::Node* node) { return read_node(*node, weights); }),
          copy_of(stored.inputs()), copy_of(stored.outputs())};
}

network::Profile read_profile(const schema::Profile* stored) {
  network::Profile profile;
  for (const schema::ShapeRange* range : *stored->ranges())
    profile[range->input()->str()] = {copy_of(range->min()), copy_of(range->opt()), copy_of(range->max())};
  return profile;
}

std::map<std::string, std::string> read_properties(
    const flatbuffers::Vector<flatbuffers::Offset<schema::Property>>& stored) {
  std::map<std::string, std::string> properties;
  for (const schema::Property* property : stored) properties[property->key()->str()] = property->value()->str();
  return properties;
}

network::PrecisionRule read_rule(const schema::PrecisionRule* stored) {
  const auto type = [](int code) { return code == 0 ? std::nullopt : std::optional(read_dtype(code)); };
  return {stored->nodes()->str(), type(stored->compute()), type(stored->output())};
}

network::BuildOptions read_options(const schema::Options& stored) {
  network::BuildOptions options{.fp16 = stored.fp16(),
                                .bf16 = stored.bf16(),
                                .tf32 = stored.tf32(),
                                .int8 = stored.allows_int8(),
                                .fp8 = stored.allows_fp8(),
                                .optimization_level = stored.optimization_level(),
                                .tactic_sources = {stored.cublas_lt(), stored.cudnn(), stored.hopper()},
                                .profiles = mapped(*stored.profiles(), read_profile),
                                .optimise = stored.optimise(),
                                .refittable = stored.refittable(),
                                .profiling_verbosity = stored.profiling_verbosity()};
  if (stored.workspace_limit() != UINT64_MAX) options.workspace_limit = stored.workspace_limit();
  if (stored.ranges())
    for (const schema::Range* range : *stored.ranges()) options.ranges[range->tensor()->str()] = range->magnitude();
  if (stored.precision_rules()) options.precision_rules = mapped(*stored.precision_rules(), read_rule);
  options.rules_are_preferences = stored.rules_are_preferences();
  if (stored.overflows())
    options.overflows = mapped(*stored.overflows(), [](const flatbuffers::String* name) { return name->str(); });
  if (stored.shape_values()) options.shape_values = mapped(*stored.shape_values(), read_profile);
  if (stored.aliases()) options.aliases = read_properties(*stored.aliases());
  if (stored.multiples())
    for (const schema::Multiple* each : *stored.multiples())
      options.multiples[each->dimension()->str()] = each->factor();
  return options;
}

}  // namespace

Lasting read_lasting(const Sections& sections) {
  const auto& root = verified_root<schema::Lasting>(sections.lasting, "lasting");
  try {
    Lasting lasting{read_network(*root.network(), sections.weights), read_options(*root.options()), root.for_gpu()};
    network::validate(lasting.network);
    lasting.options.metadata = read_properties(*root.metadata());
    return lasting;
  } catch (const Error& error) {
    fail("the engine file is damaged: {}", error.what());
  }
}

}  // namespace stoker::engine::file
