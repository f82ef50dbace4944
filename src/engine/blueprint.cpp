#include "engine/blueprint.h"

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "engine/aliases.h"
#include "engine/folding_limits.h"
#include "engine/tuning_points.h"
#include "network/pins.h"
#include "network/quantise.h"
#include "ops/lower.h"
#include "passes/pipeline.h"
#include "plan/script_jobs.h"

namespace stoker::engine {
namespace {

constexpr int kLevelThatRetunes = 3;

passes::Options pass_options(const network::BuildOptions& options, const ir::Target& target, const Log& log) {
  passes::Options result{
      .target = target, .tf32 = options.tf32 && target.has_tf32(), .optimise = options.optimise, .log = log};
  if (options.tf32 && target.is_gpu() && !target.has_tf32())
    log(Severity::info, "{} has no TF32, so FP32 products keep their full precision", target.name());
  if (options.fp16)
    result.narrow_type = DType::f16;
  else if (options.bf16 && (target.has_bf16() || !target.is_gpu()))
    result.narrow_type = DType::bf16;
  else if (options.bf16)
    log(Severity::warning, "{} has no BF16, so FP32 is used: FP16 lacks the range of BF16", target.name());
  return result;
}

std::optional<network::Quantised> quantised_for(const ir::Target& target, const network::Network& network,
                                                network::BuildOptions options, const Log& log) {
  if (options.fp8 && target.is_gpu() && !target.has_fp8()) {
    log(Severity::warning, "{} has no FP8, so it is not used", target.name());
    options.fp8 = false;
  }
  return network::quantise(network, options);
}

}  // namespace

Blueprint make_blueprint(const network::Network& network, const network::BuildOptions& options,
                         const ir::Target& target, const Log& log) {
  const std::vector<passes::Alias> aliases = aliases_of(network, options);
  Blueprint blueprint;
  const std::map<std::string, Pin> pins = network::pins_of(network, options);
  passes::Options passes = pass_options(options, target, log);
  const std::optional<network::Quantised> quantised = quantised_for(target, network, options, log);
  if (quantised) passes.calibrated = quantised->products;
  passes.pins_are_preferences = options.rules_are_preferences;
  passes.explain = [&](const std::string& node, const char* reason) { blueprint.why_wide.emplace(node, reason); };
  const auto add_version = [&](std::span<const ir::Shape> shapes, const ops::KnownInputs& values,
                               const std::vector<int64_t>& typical_symbols) {
    Blueprint::Version version{blueprint.jobs.size()};
    ir::Graph graph = ops::lower(quantised ? quantised->network : network, shapes, values);
    require_alike(graph, aliases);
    passes.pins = {pins, graph};
    if (graph.flow.block.statements.empty()) {
      blueprint.jobs.push_back(
          {std::make_shared<const ir::Program>(passes::compile(std::move(graph), passes, aliases)), typical_symbols});
      return version;
    }
    ir::Cut cut = ir::cut(std::move(graph));
    std::vector<ir::Program> programs;
    for (ir::Graph& segment : std::span(cut.graphs).first(cut.graphs.size() - 1))
      programs.push_back(passes::compile(std::move(segment), passes));
    programs.push_back(passes::compile(std::move(cut.graphs.back()), passes, in_last_segment(cut.script, aliases)));
    version.script = std::make_shared<const ir::Script>(std::move(cut.script));
    std::ranges::move(plan::script_jobs(*version.script, std::move(programs), typical_symbols),
                      std::back_inserter(blueprint.jobs));
    return version;
  };
  for (const SymbolicProfile& profile :
       symbolic_profiles(network, options.profiles, options.shape_values, options.multiples)) {
    std::vector<ir::Shape> optimum;
    for (const network::ShapeRange& range : profile.ranges) optimum.emplace_back(range.opt.begin(), range.opt.end());
    ops::KnownInputs best_values;
    for (const auto& [input, range] : profile.value_ranges)
      best_values[input].assign(range.opt.begin(), range.opt.end());
    const Blueprint::Version specialised = add_version(optimum, best_values, {});
    const Blueprint::Version general =
        profile.optimum.empty() ? specialised : add_version(profile.shapes, profile.values, profile.optimum);
    blueprint.profiles.push_back({profile, general, specialised});
    if (profile.optimum.empty() || general.script || !target.is_gpu() || options.optimization_level < kLevelThatRetunes)
      continue;
    plan::Job& job = blueprint.jobs[general.first_job];
    job.ladder = tuning_points(*job.program, profile.optimum);
  }
  for (const plan::Job& job : blueprint.jobs) check_folding(*job.program);
  return blueprint;
}

const Blueprint::Version& Blueprint::Profile::version_for(std::span<const int64_t> symbols) const {
  return std::ranges::equal(symbols, optimum) ? specialised : general;
}

plan::Settings plan_settings(const network::BuildOptions& options, const Log& log) {
  STOKER_CHECK(options.optimization_level >= 0 && options.optimization_level <= 5,
               "the optimisation level must be from 0 to 5, but it is {}", options.optimization_level);
  const network::TacticSources& sources = options.tactic_sources;
  return {.request = {.effort = options.optimization_level,
                      .cublas_lt = sources.cublas_lt,
                      .cudnn = sources.cudnn,
                      .hopper = sources.hopper,
                      .winograd = options.tf32 && options.optimise},
          .workspace_limit = options.workspace_limit,
          .log = log};
}

}  // namespace stoker::engine
