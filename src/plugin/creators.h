// The process's table of creators. Any thread may use it.
#pragma once

#include <variant>
#include <vector>

#include "plugin/plugin.h"

namespace stoker::plugin {

using AnyCreator = nvinfer1::IPluginCreatorInterface;
using Creator = std::variant<nvinfer1::IPluginCreator*, nvinfer1::IPluginCreatorV3One*>;

/// Throws if it is of neither generation.
Creator generation_of(AnyCreator& creator);

/// With an empty `space`, the creator keeps its own. Throws if another has its identity.
void add_creator(AnyCreator& creator, const std::string& space);
/// Returns whether it was there.
bool remove_creator(const AnyCreator& creator);

/// Null if there is none.
AnyCreator* find_creator(const Identity& identity);
/// In the order that they were added.
std::vector<AnyCreator*> all_creators();
/// Those of this name, in any version and namespace.
std::vector<Identity> identities_named(const std::string& name);

/// Says that there is no such creator, and what to do.
std::string explain_missing(const Identity& identity);

}  // namespace stoker::plugin
