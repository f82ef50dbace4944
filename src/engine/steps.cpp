// An engine's steps, described for inspectors.
#include <algorithm>

#include "engine/engine_state.h"
#include "plan/describe.h"
#include "plan/sizes.h"
#include "plan/weights.h"

namespace stoker::engine {
namespace {

std::string place_name(const Engine::State& state, const ir::Script& script, ir::Value place) {
  const auto input = std::ranges::find(script.inputs, place);
  return input == script.inputs.end() ? fmt::format("(tensor {})", place)
                                      : state.ports[input - script.inputs.begin()].name;
}

std::string buffer_name(const Engine::State& state, const Blueprint::Version& version, size_t segment, int id) {
  const ir::Buffer& buffer = state.plans[version.first_job + segment].program().buffers[id];
  const ir::Script* script = version.script.get();
  switch (buffer.kind) {
    case ir::Buffer::Kind::input:
      if (script) return place_name(state, *script, script->segments[segment].inputs[buffer.position]);
      return state.ports[buffer.position].name;
    case ir::Buffer::Kind::output:
      if (script && segment + 1 < version.job_count())
        return place_name(state, *script, script->segments[segment].outputs[buffer.position]);
      return state.ports[state.input_count + buffer.position].name;
    case ir::Buffer::Kind::temporary:
      return script ? fmt::format("(temporary {}.{})", segment, id) : fmt::format("(temporary {})", id);
    default:
      return fmt::format("(weights {})", id);
  }
}

Extents shape_of(const ir::Program& program, const ir::Slot& slot, std::span<const int64_t> symbols) {
  const ir::Buffer& buffer = program.buffers[slot.buffer];
  if (buffer.kind == ir::Buffer::Kind::input) return plan::evaluate_all(program.inputs[buffer.position].shape, symbols);
  if (buffer.kind == ir::Buffer::Kind::output)
    return plan::evaluate_all(program.outputs[buffer.position].shape, symbols);
  return {ir::evaluate(slot.count, symbols)};
}

void add_steps(const Engine::State& state, const Blueprint::Version& version, size_t segment,
               std::span<const int64_t> symbols, std::vector<StepInfo>& steps) {
  const plan::Plan& plan = state.plans[version.first_job + segment];
  for (size_t position = 0; const ir::Group& group : plan.program().steps) {
    StepInfo step{.name = plan::name_of(group),
                  .kind = plan::kind_of(group),
                  .sizes = plan::sizes_of(group, symbols),
                  .tactic = plan.steps()[position++].at(symbols).tactic,
                  .origins = group.origins,
                  .precision = plan::precision_of(group),
                  .group = &group};
    const std::vector<int> written = group.written_slots();
    for (int k = 0; k < group.slots.size(); ++k) {
      const ir::Slot& slot = group.slots[k];
      (std::ranges::count(written, k) ? step.outputs : step.inputs)
          .push_back({buffer_name(state, version, segment, slot.buffer), slot.dtype,
                      shape_of(plan.program(), slot, symbols), plan::is_weight(plan.program().buffers[slot.buffer])});
    }
    if (plan::stays_wide(group, plan.program()))
      for (const std::string& origin : group.origins)
        if (const auto reason = state.why_wide.find(origin); reason != state.why_wide.end())
          step.why_wide.insert(*reason);
    steps.push_back(std::move(step));
  }
}

}  // namespace

std::vector<StepInfo> Engine::State::steps(const Blueprint::Version& version, std::span<const int64_t> symbols) const {
  std::vector<StepInfo> steps;
  for (size_t segment = 0; segment < version.job_count(); ++segment) {
    const std::vector<int64_t>& typical = jobs[version.first_job + segment].typical_symbols;
    add_steps(*this, version, segment, version.script || symbols.empty() ? typical : symbols, steps);
  }
  return steps;
}

}  // namespace stoker::engine
