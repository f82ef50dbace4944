#include "accuracy/probes.h"

#include <fmt/format.h>

#include <algorithm>

#include "network/structure.h"

namespace stoker::accuracy {

using network::kAbsent;
using network::TensorId;

network::Network with_probes(network::Network network, std::span<const Probe> probes) {
  for (const Probe& probe : probes) {
    network::Node node{.name = fmt::format("(probe {})", probe.tensor),
                       .domain = "stoker",
                       .op = "Summary",
                       .opset = 1,
                       .inputs = {probe.tensor},
                       .attributes = {{"elements", probe.elements}}};
    for (int position = 0; position < (probe.elements > 0 ? 3 : 1); ++position) {
      node.outputs.push_back(static_cast<TensorId>(network.tensors.size()));
      network.outputs.push_back(node.outputs.back());
      network.tensors.push_back({fmt::format("{}:{}", node.name, position)});
    }
    network.nodes.push_back(std::move(node));
  }
  return network;
}

std::vector<Reading> readings_of(std::span<const Probe> probes, std::span<const HostTensor> outputs) {
  std::vector<Reading> readings;
  auto output = outputs.begin();
  for (const Probe& probe : probes) {
    Reading& reading = readings.emplace_back();
    for (const double peak : to_doubles(*output++)) reading.peak = std::max(reading.peak, peak);
    if (probe.elements == 0) continue;
    reading.elements = to_doubles(*output++);
    reading.count = static_cast<int64_t>(to_doubles(*output++)[0]);
  }
  return readings;
}

std::vector<TensorId> activations(const network::Network& network) {
  std::vector<TensorId> found = network.inputs;
  std::vector<bool> varies(network.tensors.size());
  for (const TensorId input : network.inputs) varies[input] = true;
  for (const int position : topological_order(network)) {
    const network::Node& node = network.nodes[position];
    const bool reads_only_a_shape = node.op == "Shape" || node.op == "Size";
    if (reads_only_a_shape ||
        std::ranges::none_of(node.inputs, [&](TensorId id) { return id != kAbsent && varies[id]; }))
      continue;
    for (const TensorId output : node.outputs) {
      if (output == kAbsent) continue;
      varies[output] = true;
      found.push_back(output);
    }
  }
  return found;
}

}  // namespace stoker::accuracy
