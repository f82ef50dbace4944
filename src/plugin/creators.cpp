#include "plugin/creators.h"

#include <algorithm>
#include <mutex>
#include <string_view>

namespace stoker::plugin {
namespace {

struct Entry {
  Identity identity;
  AnyCreator* creator;
};

struct Table {
  std::mutex mutex;
  std::vector<Entry> entries;
};

/// Never destroyed: static creators leave it while the process ends.
Table& table() {
  static auto* const instance = new Table;
  return *instance;
}

std::vector<Entry> entries() {
  const std::lock_guard lock(table().mutex);
  return table().entries;
}

}  // namespace

Creator generation_of(AnyCreator& creator) {
  const char* given = creator.getInterfaceInfo().kind;
  const std::string_view kind = given == nullptr ? "" : given;
  if (kind == "PLUGIN CREATOR_V1") return static_cast<nvinfer1::IPluginCreator*>(&creator);
  STOKER_CHECK(kind == "PLUGIN CREATOR_V3ONE", "a creator of the kind '{}' is not supported", kind);
  return static_cast<nvinfer1::IPluginCreatorV3One*>(&creator);
}

void add_creator(AnyCreator& creator, const std::string& space) {
  const Creator typed = generation_of(creator);
  Identity identity = std::visit(
      [](auto* own) { return identify(own->getPluginName(), own->getPluginVersion(), own->getPluginNamespace()); },
      typed);
  if (!space.empty()) identity.space = space;
  {
    const std::lock_guard lock(table().mutex);
    STOKER_CHECK(std::ranges::count(table().entries, identity, &Entry::identity) == 0, "{} is registered already",
                 describe(identity));
    table().entries.push_back({identity, &creator});
  }
  if (auto* const* older = std::get_if<nvinfer1::IPluginCreator*>(&typed); older && !space.empty())
    (*older)->setPluginNamespace(space.c_str());
}

bool remove_creator(const AnyCreator& creator) {
  const std::lock_guard lock(table().mutex);
  return std::erase_if(table().entries, [&](const Entry& entry) { return entry.creator == &creator; }) != 0;
}

AnyCreator* find_creator(const Identity& identity) {
  for (const Entry& entry : entries())
    if (entry.identity == identity) return entry.creator;
  return nullptr;
}

std::vector<AnyCreator*> all_creators() {
  std::vector<AnyCreator*> creators;
  for (const Entry& entry : entries()) creators.push_back(entry.creator);
  return creators;
}

std::vector<Identity> identities_named(const std::string& name) {
  std::vector<Identity> identities;
  for (const Entry& entry : entries())
    if (entry.identity.name == name) identities.push_back(entry.identity);
  return identities;
}

std::string explain_missing(const Identity& identity) {
  std::string text = fmt::format("{} is not registered", describe(identity));
  for (const Identity& other : identities_named(identity.name)) text += fmt::format(", though {} is", describe(other));
  return text + "; load its library first, with --plugins=FILE or IPluginRegistry::loadLibrary";
}

}  // namespace stoker::plugin
