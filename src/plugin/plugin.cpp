#include "plugin/plugin.h"

namespace stoker::plugin {

Identity identify(const char* name, const char* version, const char* space) {
  const auto text = [](const char* given) { return given == nullptr ? "" : given; };
  return {text(name), text(version), text(space)};
}

std::string describe(const Identity& identity) {
  return fmt::format("plugin '{}' (version {}{})", identity.name, identity.version,
                     identity.space.empty() ? "" : ", namespace '" + identity.space + "'");
}

void Plugin::check(int32_t status, const char* call) const {
  STOKER_CHECK(status == 0, "{} of {} failed, with the status {}", call, describe(identity_), status);
}

}  // namespace stoker::plugin
