#include "engine/file/contents.h"
#include "engine/file/flat.h"
#include "lasting_generated.h"

namespace stoker::engine::file {
namespace {

using flatbuffers::Offset;

class Writer {
 public:
  explicit Writer(WeightsWriter& weights) : weights_(weights) {
    out_.ForceDefaults(true);  // or -0.0, which equals the default, would come back as 0.0
  }

  Bytes finish(const Lasting& lasting) && {
    const auto network = write(lasting.network);
    const auto options = write(lasting.options);
    const auto metadata = write(lasting.options.metadata);
    out_.Finish(schema::CreateLastingDirect(out_, network, options, &metadata, lasting.for_gpu));
    return bytes_of(out_);
  }

 private:
  using Value = std::pair<schema::AttributeValue, Offset<void>>;

  // Children are written in statements of their own: the order of a call's arguments differs between compilers, and the
  // file must not.

  Offset<flatbuffers::String> text(const std::string& value) { return out_.CreateSharedString(value); }

  Offset<schema::Array> write(const HostTensor& array) {
    return schema::CreateArrayDirect(out_, static_cast<int>(array.dtype), &array.shape, weights_.add(array.data),
                                     array.data.size());
  }

  Offset<schema::Shape> write(const std::vector<network::Dimension>& shape) {
    const auto dimensions = mapped(shape, [&](const network::Dimension& dimension) {
      return schema::CreateDimension(out_, dimension.extent, text(dimension.name));
    });
    return schema::CreateShapeDirect(out_, &dimensions);
  }

  Offset<schema::Tensor> write(const network::Tensor& tensor) {
    const auto shape = tensor.shape ? write(*tensor.shape) : Offset<schema::Shape>();
    const auto weights = tensor.weights ? write(*tensor.weights) : Offset<schema::Array>();
    return schema::CreateTensor(out_, text(tensor.name), tensor.dtype ? static_cast<int>(*tensor.dtype) : 0, shape,
                                weights);
  }

  template <class Table>
  static Value tagged(Offset<Table> table) {
    constexpr schema::AttributeValue kKind = schema::AttributeValueTraits<Table>::enum_value;
    return {kKind, table.Union()};
  }
  Value value_of(int64_t value) { return tagged(schema::CreateInteger(out_, value)); }
  Value value_of(float value) { return tagged(schema::CreateReal(out_, value)); }
  Value value_of(const std::string& value) { return tagged(schema::CreateText(out_, text(value))); }
  Value value_of(const std::vector<int64_t>& values) { return tagged(schema::CreateIntegersDirect(out_, &values)); }
  Value value_of(const std::vector<float>& values) { return tagged(schema::CreateRealsDirect(out_, &values)); }
  Value value_of(const std::vector<std::string>& values) {
    const auto texts = mapped(values, [&](const std::string& value) { return text(value); });
    return tagged(schema::CreateTextsDirect(out_, &texts));
  }
  Value value_of(const HostTensor& value) { return tagged(write(value)); }
  Value value_of(const network::Subgraph& value) {
    return tagged(schema::CreateSubgraph(out_, write(*value.network), value.first_capture, value.captures));
  }

  Offset<schema::Node> write(const network::Node& node) {
    const auto attributes = out_.CreateVector(mapped(node.attributes, [&](const auto& attribute) {
      const auto [kind, value] =
          std::visit([this](const auto& held) { return this->value_of(held); }, attribute.second);
      return schema::CreateAttribute(out_, text(attribute.first), kind, value);
    }));
    const auto name = text(node.name);
    const auto domain = text(node.domain);
    const auto op = text(node.op);
    const auto inputs = out_.CreateVector(node.inputs);
    const auto outputs = out_.CreateVector(node.outputs);
    return schema::CreateNode(out_, name, domain, op, node.opset, inputs, outputs, attributes);
  }

  Offset<schema::Network> write(const network::Network& network) {
    const auto each = [this](const auto& item) { return write(item); };
    const auto tensors = out_.CreateVector(mapped(network.tensors, each));
    const auto nodes = out_.CreateVector(mapped(network.nodes, each));
    const auto inputs = out_.CreateVector(network.inputs);
    const auto outputs = out_.CreateVector(network.outputs);
    return schema::CreateNetwork(out_, text(network.name), tensors, nodes, inputs, outputs);
  }

  Offset<schema::Profile> write(const network::Profile& profile) {
    const auto ranges = mapped(profile, [&](const auto& entry) {
      const auto min = out_.CreateVector(entry.second.min);
      const auto opt = out_.CreateVector(entry.second.opt);
      const auto max = out_.CreateVector(entry.second.max);
      return schema::CreateShapeRange(out_, text(entry.first), min, opt, max);
    });
    return schema::CreateProfileDirect(out_, &ranges);
  }

  std::vector<Offset<schema::Property>> write(const std::map<std::string, std::string>& properties) {
    return mapped(properties, [&](const auto& property) {
      const auto key = text(property.first);
      return schema::CreateProperty(out_, key, text(property.second));
    });
  }

  Offset<schema::PrecisionRule> write(const network::PrecisionRule& rule) {
    const auto code = [](std::optional<DType> type) { return type ? static_cast<int>(*type) : 0; };
    return schema::CreatePrecisionRule(out_, text(rule.nodes), code(rule.compute), code(rule.output));
  }

  Offset<schema::Options> write(const network::BuildOptions& options) {
    const auto profiles = mapped(options.profiles, [&](const network::Profile& profile) { return write(profile); });
    const auto ranges = mapped(
        options.ranges, [&](const auto& range) { return schema::CreateRange(out_, text(range.first), range.second); });
    const auto rules = mapped(options.precision_rules, [&](const network::PrecisionRule& rule) { return write(rule); });
    const auto overflows = mapped(options.overflows, [&](const std::string& name) { return text(name); });
    const auto values = mapped(options.shape_values, [&](const network::Profile& profile) { return write(profile); });
    const auto aliases = write(options.aliases);
    const auto multiples = mapped(options.multiples, [&](const auto& multiple) {
      return schema::CreateMultiple(out_, text(multiple.first), multiple.second);
    });
    const network::TacticSources& sources = options.tactic_sources;
    return schema::CreateOptionsDirect(out_, options.fp16, options.bf16, options.tf32, options.optimization_level,
                                       options.workspace_limit.value_or(UINT64_MAX), sources.cublas_lt, sources.cudnn,
                                       sources.hopper, &profiles, options.optimise, options.int8, options.fp8, &ranges,
                                       &rules, options.rules_are_preferences, &overflows, options.refittable,
                                       options.profiling_verbosity, &values, &aliases, &multiples);
  }

  flatbuffers::FlatBufferBuilder out_;
  WeightsWriter& weights_;
};

}  // namespace

Bytes write_lasting(const Lasting& lasting, WeightsWriter& weights) { return Writer(weights).finish(lasting); }

}  // namespace stoker::engine::file
