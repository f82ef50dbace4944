// The build is made again with a probe on every tensor. Probes change what is fused and stored, so the error may vanish
// under them. Then the search is for the one overflow whose widening makes it vanish, or else for the one probe.
#include "accuracy/verify/blame.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "accuracy/probes.h"
#include "network/structure.h"

namespace stoker::accuracy {
namespace {

using network::BuildOptions;
using network::kAbsent;
using network::Network;
using network::TensorId;

constexpr int64_t kElementsOfATensor = 1 << 14;
constexpr size_t kMostCulprits = 5;
// A node that only passes an error on can enlarge it this much, as it is measured against another magnitude.
constexpr double kInheritedGrowth = 3;
constexpr double kClippedBeyond = 1.5;

struct Seen {
  bool is_watched = false;
  double error = 0;
  double magnitude = 0;
};

Seen compare(Reading got, Reading wanted) {
  Seen seen{.is_watched = true};
  got.elements.push_back(got.peak);
  wanted.elements.push_back(wanted.peak);
  seen.error = got.count == wanted.count ? difference(got.elements, wanted.elements).error : INFINITY;
  for (const double element : wanted.elements)
    if (!is_fill(element)) seen.magnitude = std::max(seen.magnitude, std::abs(element));
  return seen;
}

/// For a test that fails at 0 and holds at `enough`.
size_t fewest_that(const std::function<bool(size_t)>& holds, size_t enough) {
  for (size_t too_few = 0; too_few + 1 < enough;) {
    const size_t middle = (too_few + enough) / 2;
    (holds(middle) ? enough : too_few) = middle;
  }
  return enough;
}

class Inquiry {
 public:
  Inquiry(const Bench& bench, const BuildOptions& options, double error, double tolerance)
      : bench_(bench),
        network_(bench.network()),
        options_(options),
        error_(error),
        tolerance_(tolerance),
        seen_(network_.tensors.size()) {
    for (const TensorId id : activations(network_)) probes_.push_back({id, kElementsOfATensor});
  }

  Blame hold() {
    const Bench::Trial trial = bench_.trial(with_probes(network_, probes_), options_);
    const size_t outputs = network_.outputs.size();
    const std::vector<Reading> got = readings_of(probes_, std::span(trial.got).subspan(outputs));
    const std::vector<Reading> wanted = readings_of(probes_, std::span(trial.wanted).subspan(outputs));
    for (size_t position = 0; position < probes_.size(); ++position)
      seen_[probes_[position].tensor] = compare(got[position], wanted[position]);
    // An output is known whole, whatever its type.
    for (size_t position = 0; position < outputs; ++position)
      seen_[network_.outputs[position]].error = difference(trial.got[position], trial.wanted[position]).error;

    for (const int node : topological_order(network_))
      if (is_watched(network_.nodes[node])) blame_.records.push_back(record_of(node));
    if (trial.error(outputs) > tolerance_)
      trace_back(trial.error_of_scores > tolerance_);
    else if (!find_the_overflow())
      find_the_probe_that_mends();
    return std::move(blame_);
  }

 private:
  bool is_watched(const network::Node& node) const {
    return std::ranges::any_of(node.outputs, [&](TensorId id) { return id != kAbsent && seen_[id].is_watched; });
  }

  Record record_of(int node) const {
    Record record{node};
    for (const TensorId id : network_.nodes[node].inputs) {
      if (id == kAbsent) continue;
      record.input_error = std::max(record.input_error, seen_[id].error);
      record.magnitude = std::max(record.magnitude, seen_[id].magnitude);
      const auto range = options_.ranges.find(network_.tensors[id].name);
      record.is_clipped |= (options_.int8 || options_.fp8) && range != options_.ranges.end() &&
                           seen_[id].magnitude > kClippedBeyond * range->second;
    }
    for (const TensorId id : network_.nodes[node].outputs) {
      if (id == kAbsent) continue;
      record.output_error = std::max(record.output_error, seen_[id].error);
      record.output_magnitude = std::max(record.output_magnitude, seen_[id].magnitude);
    }
    record.magnitude = std::max(record.magnitude, record.output_magnitude);
    return record;
  }

  /// Follows wrong tensors back from the outputs, which leaves out an error that heals, or starts from them all.
  void trace_back(bool from_everywhere) {
    std::vector<bool> matters(network_.tensors.size(), from_everywhere);
    for (const TensorId id : network_.outputs) matters[id] = true;
    const auto does_harm = [&](TensorId id) { return id != kAbsent && matters[id] && seen_[id].error > tolerance_; };
    std::vector<Record> harmful;
    for (auto record = blame_.records.rbegin(); record != blame_.records.rend(); ++record) {
      const network::Node& node = network_.nodes[record->node];
      if (std::ranges::none_of(node.outputs, does_harm)) continue;
      harmful.push_back(*record);
      for (const TensorId id : node.inputs)
        if (id != kAbsent) matters[id] = true;
    }

    std::ranges::reverse(harmful);
    for (const Record& record : harmful)
      if (record.input_error <= tolerance_ && record.output_error > kInheritedGrowth * record.input_error)
        blame_.culprits.push_back(record);
    if (blame_.culprits.empty()) blame_.culprits = those_that_add_most();
    blame_.culprits.resize(std::min(blame_.culprits.size(), kMostCulprits));
    blame_.inheritors = static_cast<int>(std::ranges::count_if(harmful, [&](const Record& record) {
      return std::ranges::count(blame_.culprits, record.node, &Record::node) == 0;
    }));
  }

  /// For an error that builds up little by little.
  std::vector<Record> those_that_add_most() const {
    std::vector<Record> ranked;
    std::ranges::copy_if(blame_.records, std::back_inserter(ranked), [&](const Record& record) {
      return record.input_error <= tolerance_ && record.added_error() > 0;
    });
    std::ranges::stable_sort(ranked, std::greater(), &Record::added_error);
    return ranked;
  }

  bool find_the_overflow() {
    std::vector<TensorId> large;
    for (const Probe& probe : probes_)
      if (seen_[probe.tensor].magnitude > kLargestHalf) large.push_back(probe.tensor);
    const auto mends = [&](size_t count) {
      BuildOptions widened = options_;
      for (const TensorId id : std::span(large).first(count)) widened.overflows.push_back(network_.tensors[id].name);
      return bench_.error_of(network_, widened) <= tolerance_;
    };
    blame_.is_overflow = options_.fp16 && !large.empty() && mends(large.size());
    if (blame_.is_overflow) accuse_the_maker_of(large[fewest_that(mends, large.size()) - 1]);
    return blame_.is_overflow;
  }

  void find_the_probe_that_mends() {
    const auto mends = [&](size_t count) {
      return bench_.error_of(with_probes(network_, std::span(probes_).first(count)), options_) <= tolerance_;
    };
    if (!probes_.empty()) accuse_the_maker_of(probes_[fewest_that(mends, probes_.size()) - 1].tensor);
  }

  void accuse_the_maker_of(TensorId id) {
    for (Record record : blame_.records) {
      if (std::ranges::count(network_.nodes[record.node].outputs, id) == 0) continue;
      record.output_error = error_;
      blame_.culprits.push_back(record);
    }
  }

  const Bench& bench_;
  const Network& network_;
  const BuildOptions& options_;
  double error_;
  double tolerance_;
  std::vector<Probe> probes_;
  std::vector<Seen> seen_;
  Blame blame_;
};

}  // namespace

Blame blame(const Bench& bench, const BuildOptions& options, double error, double tolerance) {
  return Inquiry(bench, options, error, tolerance).hold();
}

}  // namespace stoker::accuracy
