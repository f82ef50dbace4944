// The registry, and the plugins and creators that are in it, as Python sees them.
#include "plugins.h"

#include <span>

#include "NvInferPlugin.h"
#include "module.h"

namespace stoker::python {

using namespace nvinfer1;
using namespace nb::literals;

Fields::Fields(nb::handle collection) {
  if (!collection.is_none()) {
    for (const nb::handle field : collection) {
      const nb::object name = field.attr("name");
      held_.append(nb::make_tuple(name, field.attr("data")));
      fields_.emplace_back(nb::cast<const char*>(name), nb::cast<Address>(field.attr("address")).value,
                           nb::cast<PluginFieldType>(field.attr("type")), nb::cast<int32_t>(field.attr("size")));
    }
  }
  collection_ = {static_cast<int32_t>(fields_.size()), fields_.data()};
}

nb::object python_fields(const PluginFieldCollection* fields) {
  nb::object collection = plugin_class("PluginFieldCollection")();
  const nb::object copy = plugin_class("PluginField").attr("copied_from");
  if (fields != nullptr)
    for (const PluginField& field : std::span(fields->fields, fields->nbFields))
      collection.attr("append")(copy(field.name, address_of(field.data), field.type, field.length));
  return collection;
}

namespace {

// A plugin need not start where its object does, and the older ones are not deleted, so nanobind cannot own them.
void dispose(IPluginV2* plugin) { plugin->destroy(); }
void dispose(IPluginV3* plugin) { delete plugin; }

template <class Plugin>
nb::typed<nb::object, Plugin> owned_plugin(Plugin* plugin) {
  nb::object result = nb::cast(plugin, nb::rv_policy::reference);
  if (plugin != nullptr)
    nb::keep_alive_cb(result, plugin, [](void* kept) noexcept { dispose(static_cast<Plugin*>(kept)); });
  return result;
}

template <class Creator>
nb::class_<Creator, IPluginCreatorInterface> add_creator(nb::module_& module, const char* name) {
  return nb::class_<Creator, IPluginCreatorInterface>(module, name)
      .def_prop_ro("name", &Creator::getPluginName)
      .def_prop_ro("plugin_version", &Creator::getPluginVersion)
      .def_prop_ro("plugin_namespace", &Creator::getPluginNamespace)
      .def_prop_ro(
          "field_names", [](Creator& creator) { return python_fields(creator.getFieldNames()); },
          nb::sig("def field_names(self) -> stoker._plugins.PluginFieldCollection"));
}

void bind_older_plugins(nb::module_& module) {
  nb::class_<IPluginV2>(module, "IPluginV2")
      .def_prop_ro("plugin_type", &IPluginV2::getPluginType)
      .def_prop_ro("plugin_version", &IPluginV2::getPluginVersion)
      .def_prop_rw("plugin_namespace", &IPluginV2::getPluginNamespace, &IPluginV2::setPluginNamespace)
      .def_prop_ro("num_outputs", &IPluginV2::getNbOutputs)
      .def_prop_ro("serialization_size", &IPluginV2::getSerializationSize)
      .def("clone", [](const IPluginV2& plugin) { return owned_plugin(plugin.clone()); })
      .def("serialize", [](const IPluginV2& plugin) {
        std::string bytes(plugin.getSerializationSize(), '\0');
        plugin.serialize(bytes.data());
        return nb::bytes(bytes.data(), bytes.size());
      });
  add_creator<IPluginCreator>(module, "IPluginCreator")
      .def(
          "create_plugin",
          [](IPluginCreator& creator, const char* name, nb::handle fields) {
            return owned_plugin(creator.createPlugin(name, Fields(fields).get()));
          },
          "name"_a, "field_collection"_a)
      .def(
          "deserialize_plugin",
          [](IPluginCreator& creator, const char* name, const Buffer& bytes) {
            return owned_plugin(creator.deserializePlugin(name, bytes.data(), bytes.size()));
          },
          "name"_a, "serialized_plugin"_a);
}

std::vector<IPluginCreatorInterface*> all_creators(const IPluginRegistry& registry) {
  int32_t count = 0;
  IPluginCreatorInterface* const* creators = registry.getAllCreators(&count);
  return {creators, creators + count};
}

}  // namespace

void bind_plugins(nb::module_& module) {
  const nb::class_<IPluginCreatorInterface> creator_base(module, "IPluginCreatorInterface");
  bind_older_plugins(module);

  const nb::class_<IPluginV3> plugin(module, "NativePluginV3", "A plugin as the library has it.");
  add_creator<IPluginCreatorV3One>(module, "NativePluginCreatorV3One")
      .def(
          "create_plugin",
          [](IPluginCreatorV3One& creator, const char* name, nb::handle fields, TensorRTPhase phase) {
            const Fields given(fields);
            return owned_plugin(without_gil([&] { return creator.createPlugin(name, given.get(), phase); }));
          },
          "name"_a, "field_collection"_a, "phase"_a = TensorRTPhase::kBUILD);

  class_of<IPluginRegistry>().def("_all_creators", all_creators, nb::rv_policy::reference);
  module.def("get_plugin_registry", getPluginRegistry, nb::rv_policy::reference);
  module.def(
      "init_libnvinfer_plugins",
      [](ILogger* logger, const char* space) { return initLibNvInferPlugins(logger, space); }, "logger"_a.none(),
      "namespace"_a);
  module.def("_adapt_plugin", [](nb::handle python) { return owned_plugin(new_python_plugin(python)); });
  // It is never deleted, as the registry outlives the interpreter.
  module.def("_adapt_creator", new_python_creator, nb::rv_policy::reference);
}

}  // namespace stoker::python
