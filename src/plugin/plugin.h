// Plugins of either generation, behind one interface.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "ir/extern.h"
#include "plugin/fields.h"
#include "plugin/formulas.h"
#include "stoker/plugins/v2.h"
#include "stoker/plugins/v3.h"

namespace stoker::plugin {

/// What a plugin's creator is found by.
struct Identity {
  std::string name, version, space;

  bool operator==(const Identity&) const = default;
};

/// A null is an empty name.
Identity identify(const char* name, const char* version, const char* space);
/// "plugin 'Name' (version 1, namespace 'space')"
std::string describe(const Identity& identity);

/// An input or an output, over all the shapes that it may have.
struct Port {
  DType dtype = DType::f32;
  Extents min, opt, max;
};
using Ports = std::span<const Port>;

/// What running a plugin takes.
struct Needs {
  size_t workspace_bytes = 0;
  std::vector<int> tactics;
  bool capturable = false;
};

/// Each call throws if the plugin reports a failure.
class Plugin : public ir::ExternInstance {
 public:
  explicit Plugin(Identity identity) : identity_(std::move(identity)) {}

  const Identity& identity() const { return identity_; }
  virtual int generation() const = 0;

  virtual int output_count() = 0;
  virtual std::vector<DType> output_types(const std::vector<DType>& inputs) = 0;
  virtual std::vector<nvinfer1::DimsExprs> output_shapes(FormulaBuilder& builder) = 0;
  /// The outputs follow the inputs.
  virtual bool supports(Ports ports, int inputs) = 0;
  virtual Needs configure(Ports inputs, Ports outputs) = 0;
  /// What `restore` makes the plugin from again.
  virtual Fields state() = 0;

 protected:
  void check(int32_t status, const char* call) const;
  template <class T>
  T* made(T* pointer, const char* call) const {
    STOKER_CHECK(pointer != nullptr, "{} of {} gave null", call, describe(identity_));
    return pointer;
  }

 private:
  Identity identity_;
};

/// A plugin, and the user's object inside it.
template <class Face>
struct Held {
  std::unique_ptr<Plugin> plugin;
  Face* face = nullptr;
};

/// These take a clone.
Held<nvinfer1::IPluginV2> hold(nvinfer1::IPluginV2& plugin);
Held<nvinfer1::IPluginV3> hold(nvinfer1::IPluginV3& plugin);

/// A plugin for a build. `name` is its layer's.
Held<nvinfer1::IPluginV2> create(nvinfer1::IPluginCreator& creator, const Identity& identity, const std::string& name,
                                 const Fields& fields);
Held<nvinfer1::IPluginV3> create(nvinfer1::IPluginCreatorV3One& creator, const Identity& identity,
                                 const std::string& name, const Fields& fields);

/// A plugin that is ready to be attached.
std::unique_ptr<Plugin> restore(nvinfer1::IPluginCreator& creator, const Identity& identity, const std::string& name,
                                const Fields& state);
std::unique_ptr<Plugin> restore(nvinfer1::IPluginCreatorV3One& creator, const Identity& identity,
                                const std::string& name, const Fields& state);

}  // namespace stoker::plugin
