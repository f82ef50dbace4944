// Where plugins meet parsing and building.
#pragma once

#include <optional>

#include "base/log.h"
#include "network/network.h"
#include "network/options.h"
#include "ops/lower.h"
#include "plugin/fields.h"
#include "stoker/plugins/v2.h"

namespace stoker::api {

/// Makes each node whose operator Stoker lacks, or with `overrides` any node, call the plugin of its name if there is
/// one. Returns the nodes whose plugin could not be made.
std::vector<ops::Blocker> look_up_plugins(network::Network& network, bool overrides, const Log& log);

/// Configures each plugin for the profiles, and replaces it in its node by the record that the engine file keeps.
void seal_plugins(network::Network& network, const network::BuildOptions& options);

/// One of Stoker's operators, as the registry offers it.
struct BuiltIn {
  std::string op;
  plugin::Attributes attributes;
};
std::optional<BuiltIn> built_in(const nvinfer1::IPluginV2& plugin);

/// The log of getLogger().
const Log& registry_log();

}  // namespace stoker::api
