#include "engine/aliases.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "ir/flow.h"

namespace stoker::engine {
namespace {

int position_in(const network::Network& network, std::span<const network::TensorId> ids, const std::string& name,
                std::string_view kind) {
  std::vector<std::string_view> names;
  for (const network::TensorId id : ids) names.push_back(network.tensors[id].name);
  const auto found = std::ranges::find(names, name);
  STOKER_CHECK(found != names.end(), "an alias names the {0} '{1}', but the {0}s are '{2}'", kind, name,
               fmt::join(names, "', '"));
  return static_cast<int>(found - names.begin());
}

}  // namespace

std::vector<passes::Alias> aliases_of(const network::Network& network, const network::BuildOptions& options) {
  std::vector<passes::Alias> aliases;
  for (const auto& [output, input] : options.aliases) {
    passes::Alias alias{position_in(network, network.outputs, output, "output"),
                        position_in(network, network.inputs, input, "input"), output};
    const auto rival = std::ranges::find(aliases, alias.input, &passes::Alias::input);
    STOKER_CHECK(rival == aliases.end(), "outputs '{}' and '{}' cannot both alias input '{}'", rival->name, output,
                 input);
    for (const network::Profile& values : options.shape_values)
      STOKER_CHECK(!values.contains(input),
                   "output '{}' cannot alias '{}', which is a shape input and lies on the host", output, input);
    aliases.push_back(std::move(alias));
  }
  return aliases;
}

void require_alike(ir::Graph& graph, std::span<const passes::Alias> aliases) {
  for (const passes::Alias& alias : aliases) {
    const ir::Node &output = graph[graph.outputs[alias.output]], &input = graph[graph.inputs[alias.input]];
    ir::Expr alike = ir::truth(output.dtype == input.dtype && output.rank() == input.rank());
    for (int axis = 0; axis < output.rank() && !alike.is(0); ++axis)
      alike = both(alike, equal(output.shape[axis], input.shape[axis]));
    STOKER_CHECK(!depends_on_data(graph, alike), "output '{}' cannot alias an input, as data decides its shape",
                 alias.name);
    graph.require(alike, fmt::format("output '{}' is {}{} and the input that it aliases is {}{}, but they must be "
                                     "alike: a cache needs a fixed length, and a scatter to write into it",
                                     alias.name, info(output.dtype).label, to_string(output.shape),
                                     info(input.dtype).label, to_string(input.shape)));
  }
}

std::vector<passes::Alias> in_last_segment(const ir::Script& script, std::span<const passes::Alias> aliases) {
  const std::vector<ir::Value>& places = script.segments.back().inputs;
  std::vector<passes::Alias> found;
  for (const passes::Alias& alias : aliases)
    if (const auto place = std::ranges::find(places, script.inputs[alias.input]); place != places.end())
      found.push_back({alias.output, static_cast<int>(place - places.begin()), alias.name});
  return found;
}

}  // namespace stoker::engine
