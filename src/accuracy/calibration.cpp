#include "accuracy/calibration.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "accuracy/cache.h"
#include "accuracy/histogram.h"
#include "accuracy/sensitivity.h"
#include "base/error.h"
#include "base/hash.h"
#include "engine/placement.h"
#include "network/pins.h"
#include "network/quantise.h"
#include "network/structure.h"

namespace stoker::accuracy {
namespace {

using network::BuildOptions;
using network::Network;
using network::TensorId;

// Other inputs will go further than the samples did.
constexpr double kLargestSafeInHalf = kLargestHalf / 2;
// Of each tensor, over all batches: enough to put dozens beyond the 99.99th percentile.
constexpr int64_t kElementsWanted = 1 << 19;
constexpr int64_t kFewestElementsOfABatch = 1 << 12;
constexpr int64_t kUsualBatchCount = 16;
// Of the first batches, to try the ranges on.
constexpr int64_t kRowsOfATrial = 8;

/// "'a', 'b', 'c' and 5 more"
std::string listed(const std::vector<std::string>& names) {
  constexpr size_t kMostNames = 3;
  const size_t shown = std::min(names.size(), kMostNames);
  return fmt::format("'{}'{}", fmt::join(std::span(names).first(shown), "', '"),
                     shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : "");
}

std::vector<TensorId> lacking_a_range(const Network& network, const BuildOptions& options) {
  std::vector<TensorId> tensors = network::quantised_activations(network);
  std::erase_if(tensors, [&](TensorId id) { return options.ranges.contains(network.tensors[id].name); });
  return tensors;
}

void adopt_cache(const Network& network, const std::string& text, BuildOptions& options, const Log& log) {
  const Ranges cached = read_cache(text);
  size_t matched = 0;
  for (const network::Tensor& tensor : network.tensors) {
    const auto found = cached.find(tensor.name);
    if (found == cached.end()) continue;
    options.ranges.insert(*found);
    ++matched;
  }
  STOKER_CHECK(matched > 0, "the calibration cache {}; delete it and calibrate again",
               cached.empty() ? "holds no scale"
                              : fmt::format("is another model's: this one has none of its tensors, such as '{}'",
                                            cached.begin()->first));
  log(Severity::info, "Read the calibration cache: {} of its {} scales are for tensors of this network", matched,
      cached.size());
  std::vector<std::string> missing;
  for (const TensorId id : lacking_a_range(network, options)) missing.push_back(network.tensors[id].name);
  if (!missing.empty())
    log(Severity::warning, "The calibration cache has no scale for {}, so what reads them stays wide", listed(missing));
}

/// Notices data that cannot stand for real inputs.
class DataCheck {
 public:
  void add(const Tensors& batch) {
    Hash hash;
    for (const HostTensor& input : batch) {
      const auto bytes = input.data.span();
      hash = combine(hash, hash_of(bytes));
      varies_ |= !bytes.empty() && !std::equal(bytes.begin() + size_of(input.dtype), bytes.end(), bytes.begin());
    }
    distinct_.insert(hash.low);
    ++count_;
  }

  void report(const Log& log) const {
    constexpr const char* kAdvice = "so what is learnt from them will not suit real inputs";
    if (!varies_)
      log(Severity::warning, "The samples are degenerate: each input is one value repeated, {}", kAdvice);
    else if (count_ > 1 && distinct_.size() == 1)
      log(Severity::warning, "The samples are degenerate: all {} batches are the same, {}", count_, kAdvice);
  }

  int count() const { return count_; }

 private:
  bool varies_ = false;
  std::set<uint64_t> distinct_;
  int count_ = 0;
};

struct Observed {
  std::map<TensorId, Histogram> histograms;
  std::set<TensorId> not_finite;
  std::set<TensorId> overflowing;
  int batch_count = 0;
  std::vector<Tensors> first_batches;
};

Observed observe(const Network& network, const BuildOptions& options, const std::vector<TensorId>& to_range,
                 bool wants_elements, const Batches& batches, const Device& device, const Log& log) {
  const int64_t elements =
      wants_elements ? std::max(kFewestElementsOfABatch, kElementsWanted / batches.count.value_or(kUsualBatchCount))
                     : 0;
  Observed observed;
  std::vector<Probe> probes;
  for (const TensorId id : to_range) probes.push_back({id, elements});
  if (options.fp16)
    for (const TensorId id : activations(network))
      if (std::ranges::count(to_range, id) == 0) probes.push_back({id});

  Network watched = network;
  watched.outputs.clear();
  Runner runner(with_probes(std::move(watched), probes),
                {.tf32 = options.tf32,
                 .optimization_level = 0,
                 .workspace_limit = options.workspace_limit,
                 .tactic_sources = options.tactic_sources,
                 .profiles = {batches.shapes}},
                device);
  DataCheck data;
  int64_t rows_wanted = kRowsOfATrial;
  while (const std::optional<Tensors> batch = batches.next()) {
    data.add(*batch);
    if (rows_wanted > 0 && !batch->empty()) {
      const Extents& shape = observed.first_batches.emplace_back(first_rows(network, *batch, kRowsOfATrial))[0].shape;
      rows_wanted -= shape.empty() ? 1 : std::max<int64_t>(shape[0], 1);
    }
    const std::vector<Reading> readings = readings_of(probes, runner.run(*batch));
    for (size_t position = 0; position < probes.size(); ++position) {
      const Reading& reading = readings[position];
      const TensorId id = probes[position].tensor;
      if (!std::isfinite(reading.peak)) {
        observed.not_finite.insert(id);
        continue;
      }
      if (position < to_range.size()) observed.histograms[id].add(reading);
      if (reading.peak > kLargestSafeInHalf) observed.overflowing.insert(id);
    }
  }
  observed.batch_count = data.count();
  if (data.count() > 0) data.report(log);
  return observed;
}

double range_of(const Histogram& histogram, Method method, double percentile) {
  if (method == Method::min_max) return histogram.peak();
  return method == Method::entropy ? histogram.range_of_least_divergence() : histogram.range_holding(percentile / 100);
}

const char* name_in_cache(Method method) {
  if (method == Method::min_max) return "MinMaxCalibration";
  return method == Method::entropy ? "EntropyCalibration2" : "LegacyCalibration";
}

Ranges ranges_of(const Network& network, const std::vector<TensorId>& tensors, const Observed& observed, Method method,
                 double percentile, const Log& log) {
  Ranges ranges;
  std::vector<std::string> useless;
  for (const TensorId id : tensors) {
    const double range =
        observed.not_finite.contains(id) ? 0 : range_of(observed.histograms.at(id), method, percentile);
    if (std::isnormal(as_cached(range)))
      ranges[network.tensors[id].name] = static_cast<float>(range);
    else
      useless.push_back(network.tensors[id].name);
  }
  if (!useless.empty())
    log(Severity::warning, "The samples leave {} all zero or not finite, so what reads them stays wide",
        listed(useless));
  return ranges;
}

std::vector<std::string> too_frail(const Network& network, const BuildOptions& options, const Ranges& ranges,
                                   const Observed& observed, double tolerance, const Device& device, const Log& log) {
  std::set<TensorId> demanded;
  const std::map<std::string, Pin> pins = network::pins_of(network, options);
  for (const network::Node& node : network.nodes)
    if (const auto pin = pins.find(node.name);
        pin != pins.end() && size_of(pin->second.compute.value_or(DType::f32)) == 1)
      demanded.insert(node.inputs.begin(), node.inputs.end());
  // Frail tensors tend to be neighbours, which the search finds soonest.
  std::vector<std::string> in_order;
  for (const TensorId id : activations(network))
    if (ranges.contains(network.tensors[id].name) && !demanded.contains(id))
      in_order.push_back(network.tensors[id].name);
  if (in_order.empty()) return {};
  Sensitivity found = find_sensitivity(network, options, in_order, observed.first_batches, tolerance, device);
  log(Severity::info, "On the first samples, 8 bits move the outputs by {:.1f}% of their spread", 100 * found.error);
  if (!found.too_frail.empty())
    log(Severity::warning,
        "8 bits are past the calibration tolerance of {:g}, so {} of {} tensors stay wide, which leaves {:.1f}%: {}",
        tolerance, found.too_frail.size(), in_order.size(), 100 * found.error_without_them, listed(found.too_frail));
  return std::move(found.too_frail);
}

/// A target that is not there cannot run, so the machine's own device stands in.
Device device_to_measure_on(const engine::Placement& placement) {
  Device device = engine::device_for_build(placement, {});
  return device->present() ? device : engine::device_for_build({.device = placement.device}, {});
}

void measure(const Network& network, const std::vector<TensorId>& to_range, const Evidence& evidence,
             const Device& device, BuildOptions& options, const Log& log) {
  const Method method = evidence.method;
  const Observed observed =
      observe(network, options, to_range, method != Method::min_max, evidence.batches(device), device, log);
  STOKER_CHECK(observed.batch_count > 0, "the calibrator has neither a cache nor a batch");

  if (options.fp16)
    for (const TensorId id : observed.overflowing) options.overflows.push_back(network.tensors[id].name);
  if (!options.overflows.empty())
    log(Severity::info, "The samples take {} near or past the limit of FP16, so they stay in FP32",
        listed(options.overflows));
  if (to_range.empty()) return;
  Ranges ranges = ranges_of(network, to_range, observed, method, evidence.percentile, log);
  for (const auto& [name, range] : ranges) options.ranges[name] = as_cached(range);
  log(Severity::info, "Calibrated {} tensors on {} batches", ranges.size(), observed.batch_count);
  if (std::isfinite(evidence.tolerance)) {
    for (const std::string& name : too_frail(network, options, ranges, observed, evidence.tolerance, device, log)) {
      options.ranges.erase(name);
      ranges.erase(name);
    }
  }
  if (evidence.write_cache && !ranges.empty()) evidence.write_cache(write_cache(ranges, name_in_cache(method)));
}

}  // namespace

bool quantises_itself(const Network& network) {
  const std::vector<TensorId> varying = activations(network);
  return std::ranges::any_of(network.nodes, [&](const network::Node& node) {
    return node.op.ends_with("QuantizeLinear") && !node.inputs.empty() && std::ranges::count(varying, node.inputs[0]);
  });
}

BuildOptions calibrated(const Network& network, BuildOptions options, const Evidence& evidence,
                        const engine::Placement& placement, const Log& log) {
  const bool allows_8_bits = options.int8 || options.fp8;
  if (!allows_8_bits && !evidence.batches) return options;
  network::validate(network);
  network::pins_of(network, options);  // so that a slip in a rule does not cost a calibration

  std::vector<TensorId> to_range;
  if (allows_8_bits && !quantises_itself(network)) to_range = lacking_a_range(network, options);
  if (const std::string cache = !to_range.empty() && evidence.read_cache ? evidence.read_cache() : ""; !cache.empty()) {
    adopt_cache(network, cache, options, log);
    to_range.clear();
  }
  if (evidence.batches && (!to_range.empty() || (options.fp16 && !evidence.only_to_calibrate)))
    measure(network, to_range, evidence, device_to_measure_on(placement), options, log);
  else if (!to_range.empty() && options.ranges.empty())
    log(Severity::warning,
        "{} is allowed, but there are no scales, so the engine uses the other precisions. To calibrate, give real "
        "inputs (--calibData=FOLDER, or a calibrator) or a cache (--calib=FILE); or use a model with Q/DQ nodes",
        options.int8 ? "INT8" : "FP8");
  return options;
}

}  // namespace stoker::accuracy
