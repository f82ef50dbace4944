#include "passes/pipeline.h"

#include <array>

#include "passes/fusion/schedule.h"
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
    Pass{expand_calls, required},
};
// clang-format on

}  // namespace

ir::Program compile(ir::Graph graph, const Options& options) {
  verify(graph);
  for (const Pass& pass : kPasses) {
    if (pass.role == optimisation && !options.optimise) continue;
    pass.run(graph, options);
    verify(graph);
  }
  return schedule(graph, options);
}

}  // namespace stoker::passes
