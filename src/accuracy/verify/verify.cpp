#include "accuracy/verify/verify.h"

#include <algorithm>

#include "accuracy/calibration.h"
#include "accuracy/probes.h"
#include "base/error.h"
#include "engine/profile.h"

namespace stoker::accuracy {
namespace {

using network::BuildOptions;
using network::Network;

constexpr double kSmallestNormalHalf = 0x1p-14;
// Fusion moves roundings about, which changes an error by less than this factor.
constexpr double kRoundingLuck = 4;

bool has_precision(const engine::Engine& engine, std::string_view label) {
  return std::ranges::count(engine.steps(0), label, &engine::StepInfo::precision) != 0;
}

/// The coarsest arithmetic that the engine really has decides.
double usual_tolerance(const Network& network, const BuildOptions& options, const engine::Engine& engine) {
  if (((options.int8 || options.fp8) && !options.ranges.empty()) || quantises_itself(network)) return 0.15;
  if (has_precision(engine, "BF16")) return 0.1;
  if (has_precision(engine, "FP16")) return 0.02;
  return has_precision(engine, "TF32") ? 0.01 : 0.001;
}

void keep_the_profile_for(const Network& network, const Tensors& inputs, BuildOptions& options) {
  const auto holds_inputs = [&](const engine::SymbolicProfile& profile) {
    return std::ranges::equal(inputs, profile.ranges, [](const HostTensor& input, const network::ShapeRange& range) {
      return std::ranges::equal(range.min, input.shape, std::less_equal()) &&
             std::ranges::equal(input.shape, range.max, std::less_equal());
    });
  };
  const std::vector<engine::SymbolicProfile> profiles = engine::symbolic_profiles(network, options.profiles);
  const auto found = std::ranges::find_if(profiles, holds_inputs);
  if (found != profiles.end() && profiles.size() > 1) options.profiles = {options.profiles[found - profiles.begin()]};
}

Tensors with_expected(Tensors outputs, const Network& network, const std::map<std::string, HostTensor>& expected) {
  for (const auto& [name, tensor] : expected) {
    const auto found =
        std::ranges::find(network.outputs, name, [&](network::TensorId id) { return network.tensors[id].name; });
    STOKER_CHECK(found != network.outputs.end(), "there is no output '{}' to compare with the expected one", name);
    outputs[found - network.outputs.begin()] = tensor;
  }
  return outputs;
}

std::vector<Difference> differences(const Tensors& got, const Tensors& wanted) {
  std::vector<Difference> found;
  for (size_t position = 0; position < got.size(); ++position)
    found.push_back(difference(got[position], wanted[position]));
  return found;
}

double largest_error(const std::vector<Difference>& all) {
  return all.empty() ? 0 : std::ranges::max(all, {}, &Difference::error).error;
}

bool is_out_of_range(const Record& record, bool has_half) {
  const bool underflows = record.output_magnitude > 0 && record.output_magnitude < kSmallestNormalHalf;
  return record.is_clipped || (has_half && (record.magnitude > kLargestHalf || underflows));
}

Cause diagnose(const Bench& bench, const BuildOptions& options, const Verdict& verdict, bool has_half) {
  if (verdict.blame.is_overflow || std::ranges::any_of(verdict.blame.culprits, [&](const Record& record) {
        return is_out_of_range(record, has_half);
      }))
    return Cause::range;
  if (bench.error_of(bench.network(), in_full_precision(options, bench.network())) > verdict.tolerance)
    return Cause::fusion;
  BuildOptions plain = options;
  plain.optimise = false;
  plain.optimization_level = 0;
  const double error = bench.error_of(bench.network(), plain);
  return error <= verdict.tolerance && error * kRoundingLuck < largest_error(verdict.outputs) ? Cause::fusion
                                                                                              : Cause::rounding;
}

}  // namespace

Verdict verify(const Network& network, BuildOptions options, const Verification& request, const Log& log) {
  keep_the_profile_for(network, request.inputs, options);
  Runner built(network, options, request.device, log);
  const Tensors got = built.run(request.inputs);
  const Bench bench(network, request.inputs, request.device, request.reference_device);
  const Tensors wanted = with_expected(bench.reference(), network, request.expected);
  Verdict verdict{request.tolerance.value_or(usual_tolerance(network, options, built.engine())),
                  differences(got, wanted)};
  const auto passes = [&](const std::vector<Difference>& all) { return largest_error(all) <= verdict.tolerance; };
  if (passes(verdict.outputs)) return verdict;
  if (!passes(differences(bench.reference(), wanted)) || passes(differences(got, bench.reference()))) {
    verdict.cause = Cause::expected;
    return verdict;
  }
  if (bench.makes_choices()) {
    const Bench::Trial trial = bench.trial(network, options);
    verdict.reordered = trial.error_of_scores <= verdict.tolerance;
    if (verdict.reordered) verdict.outputs = differences(trial.got, trial.wanted);
    if (passes(verdict.outputs)) return verdict;
  }

  log(Severity::info, "The outputs are past the tolerance; looking for the cause");
  verdict.blame = blame(bench, options, largest_error(verdict.outputs), verdict.tolerance);
  verdict.cause = diagnose(bench, options, verdict, options.fp16 || has_precision(built.engine(), "FP16"));
  if (request.fix && verdict.cause != Cause::fusion)
    verdict.fix = find_fix(bench, options, verdict.blame, verdict.tolerance, log);
  if (verdict.fix) {
    Runner fixed(network, verdict.fix->applied_to(options), request.device);
    fixed.run(request.inputs);
    verdict.milliseconds = built.milliseconds();
    verdict.fixed_milliseconds = fixed.milliseconds();
  }
  return verdict;
}

}  // namespace stoker::accuracy
