#include "accuracy/verify/bench.h"

#include <algorithm>

#include "accuracy/choices.h"
#include "accuracy/probes.h"
#include "network/structure.h"

namespace stoker::accuracy {
namespace {

using network::BuildOptions;
using network::Network;
using network::TensorId;

std::vector<TensorId> scores_of(const Network& network) {
  std::vector<int> read;
  for (const int position : topological_order(network))
    if (const network::Node& node = network.nodes[position]; chooses(node))
      read.insert(read.end(), node.inputs.begin(), node.inputs.end());
  std::vector<TensorId> scores = activations(network);
  std::erase_if(scores, [&](TensorId id) { return std::ranges::count(read, id) == 0; });
  return scores;
}

/// Through a node of its own, since the tensor may be an input or an output already.
void add_output(Network& network, TensorId id) {
  const std::string name = network.tensors[id].name + " (scores)";
  network.outputs.push_back(static_cast<TensorId>(network.tensors.size()));
  network.tensors.push_back({name});
  network.nodes.push_back({name, "", "Identity", 16, {id}, {network.outputs.back()}});
}

void choose_by(Network& network, TensorId scores, const HostTensor& given) {
  const auto replacement = static_cast<TensorId>(network.tensors.size());
  network.tensors.push_back({.name = network.tensors[scores].name + " (as built)", .weights = given});
  for (network::Node& node : network.nodes)
    if (chooses(node)) std::ranges::replace(node.inputs, scores, replacement);
}

}  // namespace

BuildOptions in_full_precision(BuildOptions options, const Network& network) {
  options.fp16 = options.bf16 = options.int8 = options.fp8 = options.tf32 = false;
  options.ranges.clear();
  options.overflows.clear();
  options.precision_rules.clear();
  // For the model's own 16-bit types.
  if (!network.nodes.empty()) options.precision_rules.push_back({"*", DType::f32});
  options.rules_are_preferences = true;
  return options;
}

Bench::Bench(const Network& network, Tensors inputs, Device device, Device reference_device)
    : network_(network),
      inputs_(std::move(inputs)),
      device_(std::move(device)),
      reference_device_(std::move(reference_device)),
      scores_(scores_of(network)),
      reference_(run_reference(network)) {}

Tensors Bench::run_reference(const Network& network) const {
  const BuildOptions plain{.optimization_level = 0, .profiles = {profile_of(network, inputs_)}, .optimise = false};
  return Runner(network, in_full_precision(plain, network), reference_device_).run(inputs_);
}

double Bench::Trial::error(size_t outputs) const {
  double largest = error_of_scores;
  for (size_t position = 0; position < outputs; ++position)
    largest = std::max(largest, difference(got[position], wanted[position]).error);
  return largest;
}

Bench::Trial Bench::trial(const Network& network, const BuildOptions& options) const {
  Network watched = network;
  for (const TensorId id : scores_) add_output(watched, id);
  Trial trial{Runner(watched, options, device_).run(inputs_)};

  const size_t outputs = network.outputs.size();
  for (size_t position = 0; position < scores_.size(); ++position)
    if (const HostTensor& built = trial.got[outputs + position]; is_real(built.dtype))
      choose_by(watched, scores_[position], built);
  trial.wanted = run_reference(watched);
  for (size_t position = outputs; position < trial.got.size(); ++position)
    trial.error_of_scores =
        std::max(trial.error_of_scores, difference(trial.got[position], trial.wanted[position]).error);
  trial.got.resize(outputs);
  trial.wanted.resize(outputs);
  return trial;
}

double Bench::error_of(const Network& network, const BuildOptions& options) const {
  const Trial result =
      makes_choices() ? trial(network, options) : Trial{Runner(network, options, device_).run(inputs_), reference_};
  return result.error(network_.outputs.size());
}

}  // namespace stoker::accuracy
