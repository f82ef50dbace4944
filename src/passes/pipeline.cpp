#include "passes/pipeline.h"

#include <array>

#include "base/error.h"
#include "passes/fusion/schedule.h"
#include "passes/in_place.h"
#include "passes/lineage.h"
#include "passes/passes.h"

namespace stoker::passes {
namespace {

struct Pass {
  enum class Role { optimisation, required };

  void (*run)(ir::Graph&, const Options&);
  Role role;
};

using enum Pass::Role;

// clang-format off
constexpr std::array kPasses{
    Pass{hoist_quantisers, optimisation},
    Pass{recognise_attention, optimisation},
    Pass{simplify_attention, optimisation},
    Pass{recognise_norms, optimisation},
    Pass{fold_affine, optimisation},
    Pass{merge_summed_convs, optimisation},
    Pass{shrink_products, optimisation},
    Pass{hoist_gathers, optimisation},
    Pass{scale_weights, optimisation},
    Pass{merge_siblings, optimisation},
    Pass{rejoin_slices, optimisation},
    Pass{widen_groups, optimisation},
    Pass{widen_stems, optimisation},
    Pass{expand_attention, required},
    Pass{assign_precision, required},
    Pass{multiply_levels, optimisation},
    Pass{pack_weights, optimisation},
    Pass{expand_calls, required},
    Pass{stage_reductions, optimisation},
};
// clang-format on

void run_unless_pins_clash(const Pass& pass, ir::Graph& graph, const Options& options) {
  ir::Graph rewritten = graph;
  pass.run(rewritten, options);
  if (options.pins.clash_in(rewritten))
    options.log(Severity::info, "A rewrite is left out, since it would join products of different precisions");
  else
    graph = std::move(rewritten);
}

}  // namespace

ir::Program compile(ir::Graph graph, const Options& options, std::span<const Alias> aliases) {
  if (!aliases.empty()) scatter_untransposed(graph);
  verify(graph);
  const Lineage lineage(graph);
  for (const Pass& pass : kPasses) {
    if (pass.role == optimisation && !options.optimise) continue;
    if (pass.role == optimisation && !options.pins.empty())
      run_unless_pins_clash(pass, graph, options);
    else
      pass.run(graph, options);
    verify(graph);
  }
  ir::Program program = schedule(graph, options);
  for (const std::string& complaint : options.pins.disobeyed_by(program)) {
    STOKER_CHECK(options.pins_are_preferences, "{}", complaint);
    options.log(Severity::warning, "A precision rule is not obeyed: {}", complaint);
  }
  if (options.optimise || !aliases.empty()) update_in_place(program, aliases, options.log);
  lineage.complete(program);
  return program;
}

}  // namespace stoker::passes
