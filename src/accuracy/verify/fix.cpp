// The suspects are ranked, more and more of them are widened until the build passes, and then those that it can do
// without are dropped.
#include "accuracy/verify/fix.h"

#include <algorithm>
#include <map>

#include "accuracy/probes.h"

namespace stoker::accuracy {
namespace {

using network::BuildOptions;
using network::Network;
using network::TensorId;

constexpr int kMostTrialsOfDropping = 40;
// Trials are not tuned, and other tactics round differently, so a fix must leave them room.
constexpr double kShareOfTolerance = 0.9;

/// The culprits, and then what feeds them, the nearest first.
std::vector<int> with_ancestors(const Network& network, const Blame& blame) {
  std::map<TensorId, int> producers;
  for (const Record& record : blame.records)
    for (const TensorId id : network.nodes[record.node].outputs) producers[id] = record.node;
  producers.erase(network::kAbsent);
  std::vector<int> nodes;
  for (const Record& culprit : blame.culprits) nodes.push_back(culprit.node);
  for (size_t next = 0; next < nodes.size(); ++next)
    for (const TensorId id : network.nodes[nodes[next]].inputs)
      if (const auto producer = producers.extract(id)) nodes.push_back(producer.mapped());
  return nodes;
}

/// Every node, the likeliest first: the culprits, what overflows, and then by turns what feeds the culprits and what
/// adds most error.
std::vector<int> suspects(const Network& network, const Blame& blame) {
  std::vector<int> ranked;
  std::vector<bool> is_ranked(network.nodes.size());
  const auto rank = [&](int node) {
    if (!is_ranked[node]) ranked.push_back(node);
    is_ranked[node] = true;
  };
  for (const Record& culprit : blame.culprits) rank(culprit.node);
  for (const Record& record : blame.records)
    if (record.magnitude > kLargestHalf) rank(record.node);
  const std::vector<int> near = with_ancestors(network, blame);
  std::vector<Record> noisy = blame.records;
  std::ranges::stable_sort(noisy, std::greater(), &Record::added_error);
  for (size_t turn = 0; turn < noisy.size(); ++turn) {
    if (turn < near.size()) rank(near[turn]);
    rank(noisy[turn].node);
  }
  return ranked;
}

class Search {
 public:
  Search(const Bench& bench, const BuildOptions& options, double tolerance, const Log& log)
      : bench_(bench), options_(options), tolerance_(tolerance), log_(log) {
    options_.optimization_level = 0;
  }

  std::optional<Fix> among(const std::vector<int>& ranked, DType type) const {
    Fix fix{.type = type};
    while (fix.nodes.size() < ranked.size()) {
      const size_t count = std::clamp<size_t>(2 * fix.nodes.size(), 1, ranked.size());
      while (fix.nodes.size() < count) fix.nodes.push_back(bench_.network().nodes[ranked[fix.nodes.size()]].name);
      if (mends(fix)) return pruned(std::move(fix));
    }
    return std::nullopt;
  }

 private:
  bool mends(const Fix& fix) const {
    const double error = bench_.error_of(bench_.network(), fix.applied_to(options_));
    log_(Severity::verbose, "With {} nodes in {}, the error is {:.3g}", fix.nodes.size(), info(fix.type).label, error);
    return error <= kShareOfTolerance * tolerance_;
  }

  /// Tries to drop ever shorter runs of nodes, the least likely first.
  Fix pruned(Fix fix) const {
    int trials = 0;
    for (auto run = std::ssize(fix.nodes); run > 1;) {
      run = (run + 1) / 2;
      for (auto end = std::ssize(fix.nodes); end > 0 && trials < kMostTrialsOfDropping; end -= run) {
        Fix smaller = fix;
        smaller.nodes.erase(smaller.nodes.begin() + (std::max(end, run) - run), smaller.nodes.begin() + end);
        if (smaller.nodes.empty()) continue;
        ++trials;
        if (mends(smaller)) fix = std::move(smaller);
      }
    }
    return fix;
  }

  const Bench& bench_;
  BuildOptions options_;
  double tolerance_;
  const Log& log_;
};

}  // namespace

BuildOptions Fix::applied_to(BuildOptions options) const {
  for (const std::string& node : nodes) options.precision_rules.push_back({node, type});
  return options;
}

std::optional<Fix> find_fix(const Bench& bench, const BuildOptions& options, const Blame& blame, double tolerance,
                            const Log& log) {
  const Network& network = bench.network();
  const Search search(bench, options, tolerance, log);
  const std::vector<int> ranked = suspects(network, blame);
  // Taking a node from 8 bits to 16 costs less than taking it to 32.
  if ((options.int8 || options.fp8) && (options.fp16 || options.bf16)) {
    std::vector<int> quantised;
    std::ranges::copy_if(ranked, std::back_inserter(quantised), [&](int node) {
      return std::ranges::any_of(network.nodes[node].inputs, [&](TensorId id) {
        return id != network::kAbsent && options.ranges.contains(network.tensors[id].name);
      });
    });
    if (auto fix = search.among(quantised, options.fp16 ? DType::f16 : DType::bf16)) return fix;
  }
  return search.among(ranked, DType::f32);
}

}  // namespace stoker::accuracy
