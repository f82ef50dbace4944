// Where the parser and the runtime find plugins. There is one registry in a process, and any thread may use it.
#pragma once

#include <cstdint>

#include "stoker/callbacks.h"
#include "stoker/plugins/v2.h"
#include "stoker/plugins/v3.h"

namespace nvinfer1 {

using PluginLibraryHandle = void*;

/// Something that several plugins share.
class IPluginResource : public IVersionedInterface {
 public:
  InterfaceInfo getInterfaceInfo() const noexcept override { return {"IPluginResource", 1, 0}; }

  /// The registry keeps the clone. It releases and deletes it after the last releasePluginResource.
  virtual IPluginResource* clone() noexcept = 0;
  virtual int32_t release() noexcept = 0;
};

/// What a plugin library's `setLoggerFinder` is given.
class ILoggerFinder {
 public:
  virtual ILogger* findLogger() = 0;

 protected:
  virtual ~ILoggerFinder() = default;
};

/// A creator stays its caller's, and must live while it is registered. Failures go to getLogger().
class IPluginRegistry : stoker::Interface {
 public:
  /// False if one of that name, version and namespace is registered.
  virtual bool registerCreator(IPluginCreatorInterface& creator, const AsciiChar* pluginNamespace) noexcept = 0;
  virtual bool deregisterCreator(const IPluginCreatorInterface& creator) noexcept = 0;

  /// Null if there is none.
  virtual IPluginCreatorInterface* getCreator(const AsciiChar* pluginName, const AsciiChar* pluginVersion,
                                              const AsciiChar* pluginNamespace = "") noexcept = 0;
  /// The list lasts until the registry changes.
  virtual IPluginCreatorInterface* const* getAllCreators(int32_t* numCreators) const noexcept = 0;
  IPluginCreatorInterface* const* getAllCreatorsRecursive(int32_t* numCreators) noexcept {
    return getAllCreators(numCreators);
  }
  /// The same two, for the older generation alone.
  virtual IPluginCreator* getPluginCreator(const AsciiChar* pluginName, const AsciiChar* pluginVersion,
                                           const AsciiChar* pluginNamespace = "") noexcept = 0;
  virtual IPluginCreator* const* getPluginCreatorList(int32_t* numCreators) const noexcept = 0;

  /// Opens a shared library, which registers its creators as it loads or lists them in a C function `getCreators` or
  /// `getPluginCreators`. Null if it fails.
  virtual PluginLibraryHandle loadLibrary(const AsciiChar* pluginPath) noexcept = 0;
  /// Removes the library's creators. Its code stays loaded, so engines that use it go on working.
  virtual void deregisterLibrary(PluginLibraryHandle handle) noexcept = 0;

  /// The resource of this key. The first call for a key clones `resource`.
  virtual IPluginResource* acquirePluginResource(const AsciiChar* key, IPluginResource* resource) noexcept = 0;
  virtual int32_t releasePluginResource(const AsciiChar* key) noexcept = 0;

 protected:
  virtual ~IPluginRegistry() = default;
};

}  // namespace nvinfer1

extern "C" STOKER_API nvinfer1::IPluginRegistry* getPluginRegistry() noexcept;

/// Passes messages to the latest logger that the library was given, for as long as that lives.
extern "C" STOKER_API nvinfer1::ILogger* getLogger() noexcept;

namespace nvinfer1 {

/// Owns a creator, and registers it for as long as it lives.
template <class Creator>
class PluginRegistrar {
 public:
  PluginRegistrar() : registered_(getPluginRegistry()->registerCreator(creator_, "")) {}
  PluginRegistrar(const PluginRegistrar&) = delete;
  PluginRegistrar& operator=(const PluginRegistrar&) = delete;
  ~PluginRegistrar() {
    if (registered_) getPluginRegistry()->deregisterCreator(creator_);
  }

 private:
  Creator creator_{};
  bool registered_;
};

}  // namespace nvinfer1

/// At namespace scope: registers a creator of this class when the program or library is loaded.
#define REGISTER_TENSORRT_PLUGIN(name) \
  static nvinfer1::PluginRegistrar<name> pluginRegistrar##name {}
