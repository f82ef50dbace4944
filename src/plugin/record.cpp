#include "plugin/record.h"

#include "base/hash.h"
#include "plugin/creators.h"

namespace stoker::plugin {
namespace {

using Integers = std::vector<int64_t>;
using Texts = std::vector<std::string>;

Integers codes_of(const std::vector<DType>& dtypes) {
  Integers codes;
  for (const DType dtype : dtypes) codes.push_back(static_cast<int64_t>(dtype));
  return codes;
}

std::vector<DType> dtypes_of(const Integers& codes) {
  std::vector<DType> dtypes;
  for (const int64_t code : codes) {
    const std::optional<DType> dtype = dtype_from_onnx(code);
    STOKER_CHECK(dtype, "no element type has the code {}", code);
    dtypes.push_back(*dtype);
  }
  return dtypes;
}

template <class T>
const T& get(const Attributes& attributes, const std::string& name) {
  const auto found = attributes.find(name);
  STOKER_CHECK(found != attributes.end() && std::holds_alternative<T>(found->second), "the attribute '{}' is missing",
               name);
  return std::get<T>(found->second);
}

}  // namespace

Attributes to_attributes(const Record& record) {
  Texts names, data;
  Integers types, lengths, steps;
  for (const Field& field : record.state) {
    names.push_back(field.name);
    types.push_back(static_cast<int64_t>(field.type));
    lengths.push_back(field.length);
    data.push_back(field.data);
  }
  for (const Step& step : record.terms.shapes.steps) steps.insert(steps.end(), {step.kind, step.first, step.second});
  const auto& [name, version, space] = record.identity;
  Attributes attributes{{"identity", Texts{name, version, space}},
                        {"generation", record.generation},
                        {"number", record.number},
                        {"field_names", names},
                        {"field_types", types},
                        {"field_lengths", lengths},
                        {"field_data", data},
                        {"input_types", codes_of(record.terms.inputs)},
                        {"output_types", codes_of(record.terms.outputs)},
                        {"steps", steps},
                        {"workspace_bytes", static_cast<int64_t>(record.needs.workspace_bytes)},
                        {"tactics", Integers(record.needs.tactics.begin(), record.needs.tactics.end())},
                        {"capturable", int64_t{record.needs.capturable}}};
  for (int output = 0; const Integers& extents : record.terms.shapes.outputs)
    attributes[fmt::format("shape_{}", output++)] = extents;
  return attributes;
}

Record record_in(const Attributes& attributes) {
  const auto integer = [&](const char* name) { return get<int64_t>(attributes, name); };
  const auto integers = [&](const std::string& name) -> const Integers& { return get<Integers>(attributes, name); };
  const auto texts = [&](const char* name) -> const Texts& { return get<Texts>(attributes, name); };
  const Texts& identity = texts("identity");
  const Integers& tactics = integers("tactics");
  const size_t fields = texts("field_names").size();
  STOKER_CHECK(identity.size() == 3 && integers("field_types").size() == fields &&
                   integers("field_lengths").size() == fields && texts("field_data").size() == fields,
               "its plugin's name or state is incomplete");
  Record record{.identity = {identity[0], identity[1], identity[2]},
                .generation = integer("generation"),
                .number = integer("number"),
                .terms = {dtypes_of(integers("input_types")), dtypes_of(integers("output_types"))},
                .needs = {static_cast<size_t>(integer("workspace_bytes")),
                          {tactics.begin(), tactics.end()},
                          integer("capturable") != 0}};
  for (size_t k = 0; k < fields; ++k)
    record.state.push_back({texts("field_names")[k], static_cast<nvinfer1::PluginFieldType>(integers("field_types")[k]),
                            static_cast<int32_t>(integers("field_lengths")[k]), texts("field_data")[k]});
  const Integers& steps = integers("steps");
  for (size_t k = 0; k + 2 < steps.size(); k += 3)
    record.terms.shapes.steps.push_back({steps[k], steps[k + 1], steps[k + 2]});
  for (size_t output = 0; output < record.terms.outputs.size(); ++output)
    record.terms.shapes.outputs.push_back(integers(fmt::format("shape_{}", output)));
  return record;
}

std::shared_ptr<const ir::ExternFunction> function_of(const Record& record, const std::string& name) {
  Hash settings = hash_of(describe(record.identity));
  for (const Field& field : record.state) settings = combine(settings, hash_of(field.data));
  // The state lives as long as the function, for plugins that keep pointers into their fields.
  const auto load = [name, record]() -> std::unique_ptr<ir::ExternInstance> {
    AnyCreator* found = find_creator(record.identity);
    STOKER_CHECK(found != nullptr, "layer '{}': {}", name, explain_missing(record.identity));
    const Creator creator = generation_of(*found);
    STOKER_CHECK(std::holds_alternative<nvinfer1::IPluginCreator*>(creator) == (record.generation == 2),
                 "layer '{}' was built with an IPluginV{}, but the creator of {} is of the other generation", name,
                 record.generation, describe(record.identity));
    return std::visit([&](auto* typed) { return restore(*typed, record.identity, name, record.state); }, creator);
  };
  return std::make_shared<const ir::ExternFunction>(
      ir::ExternFunction{.label = record.identity.name,
                         .key = fmt::format("{} {:016x}", record.number, settings.low),
                         .workspace_bytes = record.needs.workspace_bytes,
                         .tactics = record.needs.tactics.empty() ? std::vector{0} : record.needs.tactics,
                         .capturable = record.needs.capturable,
                         .load = load});
}

}  // namespace stoker::plugin
