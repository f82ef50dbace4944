#include "stoker/plugins/registry.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <list>
#include <mutex>

#include "api/boundary.h"
#include "api/plugins/plugins.h"
#include "base/os.h"
#include "plugin/creators.h"

namespace stoker::api {

using namespace nvinfer1;

namespace {

/// The registry's objects are never destroyed, as plugin libraries use them while the process ends.
template <class T>
T& immortal() {
  static T* const instance = new T;
  return *instance;
}

class SharedLogger final : public ILogger, public ILoggerFinder {
 public:
  void log(Severity severity, const char* message) noexcept override {
    if (ILogger* logger = Channel::latest_logger())
      logger->log(severity, message);
    else if (severity <= Severity::kERROR)
      std::fprintf(stderr, "%s\n", message);
  }
  ILogger* findLogger() override { return this; }

  const Log to_latest{[this](stoker::Severity severity, const std::string& message) {
    log(static_cast<Severity>(severity), message.c_str());
  }};
};

class Registry final : public IPluginRegistry {
 public:
  bool registerCreator(IPluginCreatorInterface& creator, const char* space) noexcept override {
    return attempt(registry_log(), __func__, [&] { plugin::add_creator(creator, text_or_empty(space)); });
  }
  bool deregisterCreator(const IPluginCreatorInterface& creator) noexcept override {
    return plugin::remove_creator(creator);
  }

  IPluginCreatorInterface* getCreator(const char* name, const char* version, const char* space) noexcept override {
    return guard(registry_log(), __func__, nullptr,
                 [&] { return plugin::find_creator(plugin::identify(name, version, space)); });
  }
  IPluginCreator* getPluginCreator(const char* name, const char* version, const char* space) noexcept override {
    return older(getCreator(name, version, space));
  }

  IPluginCreatorInterface* const* getAllCreators(int32_t* count) const noexcept override {
    return publish(all_, count, std::identity());
  }
  IPluginCreator* const* getPluginCreatorList(int32_t* count) const noexcept override {
    return publish(older_, count, older);
  }

  PluginLibraryHandle loadLibrary(const char* path) noexcept override {
    return guard(registry_log(), __func__, nullptr, [&] { return &load(required(path, "the path")); });
  }

  void deregisterLibrary(PluginLibraryHandle handle) noexcept override {
    attempt(registry_log(), __func__, [&] {
      const std::lock_guard lock(mutex_);
      const auto library = std::ranges::find(libraries_, handle, [](Library& known) -> void* { return &known; });
      STOKER_CHECK(library != libraries_.end(), "the handle is not one that loadLibrary gave");
      for (const IPluginCreatorInterface* creator : library->creators) plugin::remove_creator(*creator);
    });
  }

  IPluginResource* acquirePluginResource(const char* key, IPluginResource* resource) noexcept override {
    return guard(registry_log(), __func__, nullptr, [&] {
      const std::lock_guard lock(mutex_);
      if (!resources_.contains(required(key, "the key"))) {
        std::unique_ptr<IPluginResource> clone(required(required(resource, "the resource")->clone(), "its clone"));
        resources_[key].resource = std::move(clone);
      }
      ++resources_[key].users;
      return resources_[key].resource.get();
    });
  }

  int32_t releasePluginResource(const char* key) noexcept override {
    return guard(registry_log(), __func__, -1, [&] {
      const std::lock_guard lock(mutex_);
      const auto found = resources_.find(required(key, "the key"));
      STOKER_CHECK(found != resources_.end(), "there is no resource '{}'", key);
      return --found->second.users > 0 ? 0 : resources_.extract(found).mapped().resource->release();
    });
  }

 private:
  struct Library {
    os::SharedLibrary code;
    std::vector<IPluginCreatorInterface*> creators;
  };
  struct Shared {
    std::unique_ptr<IPluginResource> resource;
    int users = 0;
  };

  static IPluginCreator* older(IPluginCreatorInterface* creator) {
    if (creator == nullptr) return nullptr;
    const plugin::Creator typed = plugin::generation_of(*creator);
    return std::holds_alternative<IPluginCreator*>(typed) ? std::get<IPluginCreator*>(typed) : nullptr;
  }

  /// The list moves only if the registry has changed.
  template <class Creator, class Convert>
  Creator* const* publish(std::vector<Creator*>& list, int32_t* count, Convert convert) const noexcept {
    const std::lock_guard lock(mutex_);
    attempt(registry_log(), "getAllCreators", [&] {
      std::vector<Creator*> fresh;
      for (IPluginCreatorInterface* creator : plugin::all_creators())
        if (Creator* converted = convert(creator)) fresh.push_back(converted);
      if (fresh != list) list = std::move(fresh);
    });
    if (count != nullptr) *count = static_cast<int32_t>(list.size());
    return list.data();
  }

  template <class Creator>
  static std::span<Creator* const> listed_by(const os::SharedLibrary& code, const char* name) {
    auto* const function = reinterpret_cast<Creator* const* (*)(int32_t&)>(code.symbol(name));
    int32_t count = 0;
    Creator* const* creators = function ? function(count) : nullptr;
    return {creators, creators ? static_cast<size_t>(std::max(count, 0)) : 0};
  }

  Library& load(const std::string& path) {
    const std::lock_guard lock(mutex_);
    const std::vector<IPluginCreatorInterface*> before = plugin::all_creators();
    // The loader looks for a bare name everywhere but in the current folder.
    const os::SharedLibrary code(std::filesystem::exists(path) ? std::filesystem::absolute(path).string() : path);
    auto library = std::ranges::find(libraries_, code, &Library::code);
    if (library == libraries_.end()) library = libraries_.insert(library, {code});

    std::vector<IPluginCreatorInterface*>& creators = library->creators;
    const auto own = [&](IPluginCreatorInterface* creator) {
      if (std::ranges::count(creators, required(creator, "a creator")) == 0) creators.push_back(creator);
    };
    for (IPluginCreatorInterface* creator : plugin::all_creators())
      if (std::ranges::count(before, creator) == 0) own(creator);
    if (void* set = code.symbol("setLoggerFinder"))
      reinterpret_cast<void (*)(ILoggerFinder*)>(set)(&immortal<SharedLogger>());
    // A library that registers its creators as it loads may list them as well.
    if (creators.empty()) std::ranges::for_each(listed_by<IPluginCreatorInterface>(code, "getCreators"), own);
    if (creators.empty()) std::ranges::for_each(listed_by<IPluginCreator>(code, "getPluginCreators"), own);

    for (IPluginCreatorInterface* creator : creators)
      if (std::ranges::count(plugin::all_creators(), creator) == 0) plugin::add_creator(*creator, "");
    return *library;
  }

  mutable std::recursive_mutex mutex_;  ///< A library may use the registry while it loads.
  mutable std::vector<IPluginCreatorInterface*> all_;
  mutable std::vector<IPluginCreator*> older_;
  std::list<Library> libraries_;
  std::map<std::string, Shared> resources_;
};

}  // namespace

const Log& registry_log() { return immortal<SharedLogger>().to_latest; }

}  // namespace stoker::api

nvinfer1::IPluginRegistry* getPluginRegistry() noexcept { return &stoker::api::immortal<stoker::api::Registry>(); }

nvinfer1::ILogger* getLogger() noexcept { return &stoker::api::immortal<stoker::api::SharedLogger>(); }
