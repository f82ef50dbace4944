// Plugins' values in Python, whose classes are in stoker/_plugins.py.
#pragma once

#include <string>
#include <vector>

#include "values.h"

namespace stoker::python {

/// A Python PluginFieldCollection, as the library reads it.
class Fields {
 public:
  explicit Fields(nb::handle collection);
  Fields(const Fields&) = delete;
  Fields& operator=(const Fields&) = delete;

  const nvinfer1::PluginFieldCollection* get() const { return &collection_; }

 private:
  nb::list held_;
  std::vector<nvinfer1::PluginField> fields_;
  nvinfer1::PluginFieldCollection collection_;
};

/// A copy.
nb::object python_fields(const nvinfer1::PluginFieldCollection* fields);

/// These forward to a Python object, which they keep alive.
nvinfer1::IPluginV3* new_python_plugin(nb::handle plugin);
nvinfer1::IPluginCreatorV3One* new_python_creator(nb::handle creator);

inline nb::object plugin_class(const char* name) { return nb::module_::import_("stoker._plugins").attr(name); }

}  // namespace stoker::python
