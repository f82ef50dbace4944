// Creators for the plugins that Stoker has as operators. Such a plugin only carries its fields to addPluginV2.
#include <algorithm>
#include <list>
#include <mutex>

#include "NvInferPlugin.h"
#include "api/boundary.h"
#include "api/plugins/plugins.h"
#include "plugin/creators.h"

namespace stoker::api {

using namespace nvinfer1;

namespace {

struct Kind {
  const char* name;
  int outputs;
  std::vector<PluginField> fields;
};

const std::vector<Kind>& kinds() {
  const auto real = [](const char* name) { return PluginField(name, nullptr, PluginFieldType::kFLOAT32, 1); };
  const auto integer = [](const char* name) { return PluginField(name, nullptr, PluginFieldType::kINT32, 1); };
  static const std::vector<Kind> all{
      {"EfficientNMS_TRT",
       4,
       {real("score_threshold"), real("iou_threshold"), integer("max_output_boxes"), integer("background_class"),
        integer("score_activation"), integer("class_agnostic"), integer("box_coding")}},
      {"MultiscaleDeformableAttnPlugin_TRT", 1}};
  return all;
}

/// The layer becomes the operator, so what only a running plugin is asked is never called.
class Carrier final : public IPluginV2 {
 public:
  Carrier(const Kind& kind, plugin::Attributes attributes, std::string space)
      : operation{kind.name, std::move(attributes)}, kind_(kind), space_(std::move(space)) {}

  const char* getPluginType() const noexcept override { return kind_.name; }
  const char* getPluginVersion() const noexcept override { return "1"; }
  const char* getPluginNamespace() const noexcept override { return space_.c_str(); }
  void setPluginNamespace(const char* space) noexcept override { space_ = text_or_empty(space); }
  int32_t getNbOutputs() const noexcept override { return kind_.outputs; }
  IPluginV2* clone() const noexcept override { return create<Carrier>(registry_log(), __func__, *this); }
  void destroy() noexcept override { delete this; }

  Dims getOutputDimensions(int32_t, const Dims*, int32_t) noexcept override { return {-1, {}}; }
  bool supportsFormat(DataType, PluginFormat) const noexcept override { return false; }
  void configureWithFormat(const Dims*, int32_t, const Dims*, int32_t, DataType, PluginFormat,
                           int32_t) noexcept override {}
  size_t getWorkspaceSize(int32_t) const noexcept override { return 0; }
  int32_t initialize() noexcept override { return -1; }
  void terminate() noexcept override {}
  int32_t enqueue(int32_t, const void* const*, void* const*, void*, cudaStream_t) noexcept override { return -1; }
  size_t getSerializationSize() const noexcept override { return 0; }
  void serialize(void*) const noexcept override {}

  BuiltIn operation;

 private:
  const Kind& kind_;
  std::string space_;
};

class Creator final : public IPluginCreator {
 public:
  explicit Creator(const Kind& kind)
      : kind_(kind), names_{static_cast<int32_t>(kind.fields.size()), kind.fields.data()} {}

  const char* getPluginName() const noexcept override { return kind_.name; }
  const char* getPluginVersion() const noexcept override { return "1"; }
  const char* getPluginNamespace() const noexcept override { return space_.c_str(); }
  void setPluginNamespace(const char* space) noexcept override { space_ = text_or_empty(space); }
  const PluginFieldCollection* getFieldNames() noexcept override { return &names_; }

  IPluginV2* createPlugin(const char* /*name*/, const PluginFieldCollection* fields) noexcept override {
    return guard(registry_log(), __func__, nullptr, [&] {
      plugin::Attributes attributes;
      for (const plugin::Field& field : plugin::copy_of(fields)) attributes[field.name] = to_attribute(field);
      return new Carrier(kind_, std::move(attributes), space_);
    });
  }

  IPluginV2* deserializePlugin(const char* /*name*/, const void* /*data*/, size_t /*size*/) noexcept override {
    registry_log()(Severity::error, "deserializePlugin: {} is an operator of Stoker's, and is never serialised",
                   kind_.name);
    return nullptr;
  }

 private:
  const Kind& kind_;
  PluginFieldCollection names_;
  std::string space_;
};

void register_built_ins(const std::string& space) {
  static std::mutex mutex;
  static auto* const creators = new std::list<Creator>;  // as lasting as the registry
  const std::lock_guard lock(mutex);
  for (const Kind& kind : kinds())
    if (!plugin::find_creator({kind.name, "1", space})) plugin::add_creator(creators->emplace_back(kind), space);
}

}  // namespace

std::optional<BuiltIn> built_in(const IPluginV2& plugin) {
  // A user's plugin may be compiled without type information, so the name is asked first.
  const std::string_view name = text_or_empty(plugin.getPluginType());
  const auto* carrier =
      std::ranges::count(kinds(), name, &Kind::name) != 0 ? dynamic_cast<const Carrier*>(&plugin) : nullptr;
  return carrier ? std::optional(carrier->operation) : std::nullopt;
}

}  // namespace stoker::api

bool initLibNvInferPlugins(void* logger, const char* libNamespace) noexcept {
  using namespace stoker::api;
  return attempt(registry_log(), __func__, [&] {
    if (logger != nullptr) Channel::set_latest_logger(*static_cast<nvinfer1::ILogger*>(logger));
    register_built_ins(text_or_empty(libNamespace));
  });
}
