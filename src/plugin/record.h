// All that a build learns from a plugin. It lies in the attributes of the plugin's node, so an engine is planned again
// from its file without asking.
#pragma once

#include "plugin/plugin.h"

namespace stoker::plugin {

/// What a plugin takes and gives.
struct Terms {
  std::vector<DType> inputs, outputs;
  Formulas shapes;
};

struct Record {
  Identity identity;
  int64_t generation = 0;
  int64_t number = 0;  ///< Among the network's plugins.
  Fields state;
  Terms terms;
  Needs needs;
};

Attributes to_attributes(const Record& record);
Record record_in(const Attributes& attributes);

/// Loading it looks for the plugin's creator. `name` is the node's.
std::shared_ptr<const ir::ExternFunction> function_of(const Record& record, const std::string& name);

}  // namespace stoker::plugin
