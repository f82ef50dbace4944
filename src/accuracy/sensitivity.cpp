// The errors that different tensors cause are nearly independent, so their squares add. The group that causes most is
// halved, and each half is built and run alone, until the worst is one tensor. That is given up, and so on.
#include "accuracy/sensitivity.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "accuracy/choices.h"
#include "accuracy/probes.h"
#include "accuracy/samples.h"
#include "network/structure.h"

namespace stoker::accuracy {
namespace {

using network::BuildOptions;
using network::Network;
using network::TensorId;
using Names = std::span<const std::string>;

// After so many, whole groups are given up.
constexpr int kMostBuilds = 48;

/// The network up to its first choices: its outputs are their scores, and those of its own that follow no choice.
Network before_choices(Network network) {
  std::vector<bool> is_chosen(network.tensors.size());
  std::vector<TensorId> ends = network.outputs;
  for (const int position : topological_order(network)) {
    const network::Node& node = network.nodes[position];
    if (chooses(node)) ends.insert(ends.end(), node.inputs.begin(), node.inputs.end());
    const auto follows_a_choice = [&](TensorId id) { return id != network::kAbsent && is_chosen[id]; };
    if (chooses(node) || std::ranges::any_of(node.inputs, follows_a_choice))
      for (const TensorId id : node.outputs)
        if (id != network::kAbsent) is_chosen[id] = true;
  }
  std::vector<TensorId> outputs = activations(network);
  std::erase_if(outputs, [&](TensorId id) { return is_chosen[id] || std::ranges::count(ends, id) == 0; });
  network.outputs = std::move(outputs);
  return network;
}

double error_against_spread(const std::vector<double>& got, const std::vector<double>& wanted) {
  // Data may decide a size, and a single number has no spread.
  if (got.size() != wanted.size() || wanted.size() < 2) return 0;
  const double mean = std::reduce(wanted.begin(), wanted.end()) / static_cast<double>(wanted.size());
  double errors = 0, deviations = 0;
  for (size_t position = 0; position < got.size(); ++position) {
    errors += std::pow(got[position] - wanted[position], 2);
    deviations += std::pow(wanted[position] - mean, 2);
  }
  if (!std::isnormal(deviations)) return 0;
  return std::isnan(errors) ? INFINITY : std::sqrt(errors / deviations);
}

class Trials {
 public:
  Trials(const Network& network, const BuildOptions& options, Names candidates, std::span<const Tensors> batches,
         const Device& device)
      : network_(before_choices(network)),
        ranges_(options.ranges),
        options_(options),
        batches_(batches),
        device_(device) {
    options_.optimization_level = 0;
    options_.rules_are_preferences = true;
    options_.profiles = {{}};
    options_.multiples.clear();  // Samples may have any size.
    for (const Tensors& batch : batches) widen(options_.profiles[0], profile_of(network, batch));
    for (const std::string& name : candidates) options_.ranges.erase(name);
    wanted_ = outputs_with({});
  }

  double error_with(Names quantised) const {
    const std::vector<std::vector<double>> got = outputs_with(quantised);
    double worst = 0;
    for (size_t output = 0; output < got.size(); ++output)
      worst = std::max(worst, error_against_spread(got[output], wanted_[output]));
    return worst;
  }

 private:
  /// The elements of each real output, over all batches.
  std::vector<std::vector<double>> outputs_with(Names quantised) const {
    BuildOptions options = options_;
    for (const std::string& name : quantised) options.ranges[name] = ranges_.at(name);
    Runner runner(network_, options, device_);
    std::vector<std::vector<double>> elements(network_.outputs.size());
    for (const Tensors& batch : batches_)
      for (size_t position = 0; const HostTensor& output : runner.run(batch)) {
        if (is_real(output.dtype)) std::ranges::copy(to_doubles(output), std::back_inserter(elements[position]));
        ++position;
      }
    return elements;
  }

  Network network_;
  std::map<std::string, float> ranges_;
  BuildOptions options_;
  std::span<const Tensors> batches_;
  const Device& device_;
  std::vector<std::vector<double>> wanted_;
};

class Search {
 public:
  Search(const Trials& trials, Names candidates, double error) : trials_(trials), groups_{{candidates, error}} {}

  /// Of the tensors that are kept, going by their groups' errors.
  double estimate() const {
    double error = 0;
    for (const Group& group : groups_) error = std::hypot(error, group.error);
    return error;
  }

  void give_up_until(double goal, std::vector<std::string>& given_up) {
    while (estimate() > goal) {
      const auto worst = std::ranges::max_element(groups_, {}, &Group::error);
      const Names tensors = worst->tensors;
      groups_.erase(worst);
      if (tensors.size() == 1 || builds_ >= kMostBuilds) {
        given_up.insert(given_up.end(), tensors.begin(), tensors.end());
        continue;
      }
      for (const Names half : {tensors.first(tensors.size() / 2), tensors.subspan(tensors.size() / 2)})
        groups_.push_back({half, error_with(half)});
    }
  }

  double error_of_the_kept() {
    std::vector<std::string> kept;
    for (const Group& group : groups_) kept.insert(kept.end(), group.tensors.begin(), group.tensors.end());
    return error_with(kept);
  }

 private:
  struct Group {
    Names tensors;
    double error = 0;
  };

  double error_with(Names quantised) {
    ++builds_;
    return trials_.error_with(quantised);
  }

  const Trials& trials_;
  std::vector<Group> groups_;
  int builds_ = 0;
};

}  // namespace

Sensitivity find_sensitivity(const Network& network, const BuildOptions& options, Names candidates,
                             std::span<const Tensors> batches, double tolerance, const Device& device) {
  const Trials trials(network, options, candidates, batches, device);
  Sensitivity found{trials.error_with(candidates)};
  found.error_without_them = found.error;
  Search search(trials, candidates, found.error);
  // Where errors reinforce each other the estimate is too low, and the goal is lowered to match.
  for (double goal = tolerance; found.error_without_them > tolerance && search.estimate() > goal;) {
    search.give_up_until(goal, found.too_frail);
    found.error_without_them = search.error_of_the_kept();
    goal = search.estimate() * tolerance / std::max(found.error_without_them, tolerance);
  }
  return found;
}

}  // namespace stoker::accuracy
