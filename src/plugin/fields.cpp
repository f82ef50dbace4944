#include "plugin/fields.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/error.h"
#include "ir/expr.h"

namespace stoker::plugin {
namespace {

using nvinfer1::PluginField;
using nvinfer1::PluginFieldType;
using enum PluginFieldType;

constexpr std::array<std::pair<PluginFieldType, DType>, 9> kNumberTypes{{{kFLOAT16, DType::f16},
                                                                         {kFLOAT32, DType::f32},
                                                                         {kFLOAT64, DType::f64},
                                                                         {kINT8, DType::i8},
                                                                         {kINT16, DType::i16},
                                                                         {kINT32, DType::i32},
                                                                         {kBF16, DType::bf16},
                                                                         {kINT64, DType::i64},
                                                                         {kFP8, DType::f8e4m3}}};

std::optional<DType> dtype_of(PluginFieldType type) {
  const auto* found = std::ranges::find(kNumberTypes, type, [](const auto& row) { return row.first; });
  return found == kNumberTypes.end() ? std::nullopt : std::optional(found->second);
}

size_t bytes_of(const PluginField& field) {
  STOKER_CHECK(field.length >= 0, "the field '{}' has the length {}", field.name, field.length);
  const size_t count = field.length;
  if (const auto dtype = dtype_of(field.type)) return count * size_of(*dtype);
  if (field.type == kINT4 || field.type == kFP4) return (count + 1) / 2;
  return field.type == kDIMS ? count * sizeof(nvinfer1::Dims) : count;
}

std::span<const PluginField> entries_of(const nvinfer1::PluginFieldCollection* collection) {
  if (collection == nullptr || collection->fields == nullptr) return {};
  return {collection->fields, static_cast<size_t>(std::max(collection->nbFields, 0))};
}

/// Makes a field of each kind of attribute.
struct FieldMaker {
  const PluginField& declared;

  Field operator()(int64_t number) const { return (*this)(std::vector{number}); }
  Field operator()(float number) const { return (*this)(std::vector{number}); }
  Field operator()(const std::vector<int64_t>& numbers) const {
    return of_numbers({numbers.begin(), numbers.end()}, dtype_of(declared.type) ? declared.type : kINT32);
  }
  Field operator()(const std::vector<float>& numbers) const {
    std::vector<ir::Expr> reals;
    for (const float number : numbers) reals.push_back(ir::real(number));
    return of_numbers(reals, is_real(dtype_of(declared.type).value_or(DType::i32)) ? declared.type : kFLOAT32);
  }
  Field operator()(const std::string& text) const { return of(kCHAR, text.size(), text); }
  Field operator()(const std::vector<std::string>& texts) const {
    std::string joined;
    for (const std::string& text : texts) joined += text + '\0';
    return (*this)(joined);
  }
  Field operator()(const HostTensor& tensor) const {
    const auto* row = std::ranges::find(kNumberTypes, tensor.dtype, [](const auto& pair) { return pair.second; });
    const std::string data(tensor.data.text());
    return row == kNumberTypes.end() ? of(kUNKNOWN, data.size(), data) : of(row->first, tensor.count(), data);
  }
  Field operator()(const network::Subgraph& /*body*/) const {
    fail("the attribute '{}' is a subgraph, which a plugin cannot take", declared.name);
  }

  Field of(PluginFieldType type, size_t length, std::string data) const {
    STOKER_CHECK(length <= INT32_MAX, "the attribute '{}' is too long for a plugin's field", declared.name);
    return {declared.name, type, static_cast<int32_t>(length), std::move(data)};
  }

  Field of_numbers(const std::vector<ir::Expr>& numbers, PluginFieldType type) const {
    const DType dtype = dtype_of(type).value();
    std::string data(numbers.size() * size_of(dtype), '\0');
    for (size_t k = 0; k < numbers.size(); ++k) {
      const ir::Expr stored = ir::cast(numbers[k], dtype);
      STOKER_CHECK(is_real(dtype) || stored == numbers[k], "the attribute '{}' holds {}, which does not fit {}",
                   declared.name, to_string(numbers[k]), info(dtype).label);
      ir::write_constant(reinterpret_cast<std::byte*>(&data[k * size_of(dtype)]), dtype, stored);
    }
    return of(type, numbers.size(), std::move(data));
  }
};

}  // namespace

Fields copy_of(const nvinfer1::PluginFieldCollection* collection) {
  Fields fields;
  for (const PluginField& field : entries_of(collection)) {
    STOKER_CHECK(field.name != nullptr, "field {} has no name", fields.size());
    STOKER_CHECK(field.data != nullptr || field.length == 0, "the field '{}' has no data", field.name);
    const auto* data = static_cast<const char*>(field.data);
    fields.push_back({field.name, field.type, field.length, {data, data + bytes_of(field)}});
  }
  return fields;
}

Collection::Collection(const Fields& fields) {
  for (const Field& field : fields) {
    const PluginField& entry = entries_.emplace_back(field.name.c_str(), field.data.c_str(), field.type, field.length);
    STOKER_CHECK(bytes_of(entry) == field.data.size(), "the field '{}' is damaged", field.name);
  }
  collection_ = {static_cast<int32_t>(entries_.size()), entries_.data()};
}

Fields take_fields(Attributes& attributes, const nvinfer1::PluginFieldCollection* declared) {
  Fields fields;
  for (const PluginField& field : entries_of(declared))
    if (const auto entry = attributes.extract(field.name == nullptr ? "" : field.name))
      fields.push_back(std::visit(FieldMaker{field}, entry.mapped()));
  return fields;
}

network::Attribute to_attribute(const Field& field) {
  const std::optional<DType> dtype = dtype_of(field.type);
  STOKER_CHECK(dtype && field.length == 1, "the field '{}' must be one number", field.name);
  const ir::Expr number = ir::constant_at(reinterpret_cast<const std::byte*>(field.data.data()), *dtype);
  if (const auto integer = number.integer()) return *integer;
  return static_cast<float>(number.real().value());
}

}  // namespace stoker::plugin
