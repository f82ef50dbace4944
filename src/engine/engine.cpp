#include "engine/engine.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/laps.h"
#include "engine/engine_state.h"
#include "engine/file/contents.h"
#include "engine/placement.h"
#include "plan/describe.h"

namespace stoker::engine {
namespace {

/// An extent is known if every profile gives it the same constant.
Extents common_shape(const Engine::State& state, int port) {
  Extents extents;
  for (const ir::Expr& extent : state.shape_of(port, state.profiles.front()))
    extents.push_back(extent.integer().value_or(-1));
  for (const Blueprint::Profile& profile : state.profiles) {
    const ir::Shape& shape = state.shape_of(port, profile);
    STOKER_CHECK(shape.size() == extents.size(), "the rank of '{}' differs between profiles", state.ports[port].name);
    for (size_t axis = 0; axis < shape.size(); ++axis)
      if (!shape[axis].is(extents[axis])) extents[axis] = -1;
  }
  return extents;
}

void add_ports(const network::Network& network, Engine::State& state) {
  const std::vector<ir::TensorType>& outputs = state.outputs_of(state.profiles.front().general);
  state.input_count = static_cast<int>(network.inputs.size());
  for (const network::TensorId input : network.inputs)
    state.ports.push_back({network.tensors[input].name, true, *network.tensors[input].dtype});
  for (size_t k = 0; k < network.outputs.size(); ++k)
    state.ports.push_back({network.tensors[network.outputs[k]].name, false, outputs[k].dtype});
  for (int port = 0; port < state.ports.size(); ++port) state.ports[port].shape = common_shape(state, port);
}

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
      return fmt::format("(temporary {})", id);
    default:
      return fmt::format("(weights {})", id);
  }
}

void add_steps(const Engine::State& state, const Blueprint::Version& version, size_t segment,
               std::vector<StepInfo>& steps) {
  const plan::Plan& plan = state.plans[version.first_job + segment];
  const std::vector<int64_t>& symbols = state.jobs[version.first_job + segment].typical_symbols;
  for (size_t position = 0; const ir::Group& group : plan.program().steps) {
    StepInfo step{.name = plan::name_of(group),
                  .kind = plan::kind_of(group),
                  .sizes = plan::sizes_of(group, symbols),
                  .tactic = plan.steps()[position++].tactic,
                  .origins = group.origins,
                  .precision = plan::precision_of(group)};
    const std::vector<int> written = group.written_slots();
    for (int k = 0; k < group.slots.size(); ++k) {
      const ir::Slot& slot = group.slots[k];
      (std::ranges::count(written, k) ? step.outputs : step.inputs)
          .push_back(
              {buffer_name(state, version, segment, slot.buffer), slot.dtype, ir::evaluate(slot.count, symbols)});
    }
    if (plan::stays_wide(group, plan.program()))
      for (const std::string& origin : group.origins)
        if (const auto reason = state.why_wide.find(origin); reason != state.why_wide.end())
          step.why_wide.insert(*reason);
    steps.push_back(std::move(step));
  }
}

}  // namespace

const Port& Engine::State::port(int position) const {
  STOKER_CHECK(position >= 0 && position < std::ssize(ports), "there is no tensor {}: the engine has {}", position,
               ports.size());
  return ports[position];
}

const Blueprint::Profile& Engine::State::profile(int position) const {
  STOKER_CHECK(position >= 0 && position < std::ssize(profiles),
               "there is no optimisation profile {}: the engine has {}", position, profiles.size());
  return profiles[position];
}

const std::vector<ir::TensorType>& Engine::State::outputs_of(const Blueprint::Version& version) const {
  return version.script ? version.script->outputs : plans[version.first_job].program().outputs;
}

const std::vector<ir::Guard>& Engine::State::guards_of(const Blueprint::Version& version) const {
  return version.script ? version.script->guards : plans[version.first_job].program().guards;
}

const ir::Shape& Engine::State::shape_of(int port, const Blueprint::Profile& profile) const {
  return port < input_count ? profile.shapes[port] : outputs_of(profile.general)[port - input_count].shape;
}

Engine::Engine(std::unique_ptr<State> state) : state_(std::move(state)) {}

Engine::~Engine() = default;

std::shared_ptr<const Engine> Engine::load(std::span<const std::byte> file, const Placement& placement,
                                           const Log& log) {
  return load(file::aligned_copy(file), placement, log);
}

std::shared_ptr<const Engine> Engine::load(const Bytes& file, const Placement& placement, const Log& log) {
  if (!file::is_aligned(file)) return load(file.span(), placement, log);
  Laps laps(log);
  const file::Sections sections = file::unpack(file);
  const file::Lasting lasting = file::read_lasting(sections);
  plan::Answers answers;
  const std::optional<file::Provenance> built = file::read_disposable(sections.disposable, answers);
  laps.end("reading the engine");

  auto state = std::make_unique<State>(State{file, lasting.network.name, lasting.options.metadata});
  const bool requested = built && built->target_requested;
  state->device =
      device_for_load(placement, lasting.for_gpu, requested ? std::optional(built->target) : std::nullopt, log);
  laps.end("opening the device");
  const ir::Target& target = state->device->target();
  const bool replayed = built && built->target.architecture == target.architecture;
  if (!replayed)
    log(Severity::warning, "The engine was built {}, so it is compiled again for {}, without tuning",
        !built ? "by another release" : "for another device (" + built->target.name() + ")",
        state->device->description());

  // What the passes have to say about this target was said when the engine was built.
  Blueprint blueprint = make_blueprint(lasting.network, lasting.options, target, replayed ? Log() : log);
  laps.end("optimising the graph");
  const size_t stored = answers.binaries.entries().size();
  state->plans = plan::load(*state->device, blueprint.jobs, plan_settings(lasting.options, log), answers);
  if (const size_t compiled = answers.binaries.entries().size() - stored; replayed && compiled != 0)
    log(Severity::warning, "The engine lacks {} kernels that this GPU or release needs, so they were compiled",
        compiled);
  state->jobs = std::move(blueprint.jobs);
  state->why_wide = std::move(blueprint.why_wide);
  state->profiles = std::move(blueprint.profiles);
  add_ports(lasting.network, *state);
  return std::shared_ptr<const Engine>(new Engine(std::move(state)));
}

const std::string& Engine::name() const { return state_->name; }

const std::map<std::string, std::string>& Engine::metadata() const { return state_->metadata; }

std::span<const Port> Engine::ports() const { return state_->ports; }

int Engine::port_named(std::string_view name) const {
  const auto found = std::ranges::find(state_->ports, name, &Port::name);
  if (found != state_->ports.end()) return static_cast<int>(found - state_->ports.begin());
  std::vector<std::string_view> names;
  for (const Port& port : state_->ports) names.push_back(port.name);
  fail("the engine has no tensor '{}'; its tensors are '{}'", name, fmt::join(names, "', '"));
}

int Engine::profile_count() const { return static_cast<int>(state_->profiles.size()); }

network::ShapeRange Engine::shape_range(int profile, int port) const {
  STOKER_CHECK(state_->port(port).is_input, "'{}' is an output, and profiles give the shapes of inputs",
               state_->port(port).name);
  return state_->profile(profile).ranges[port];
}

size_t Engine::device_memory_bytes() const {
  return std::ranges::max_element(state_->plans, {}, &plan::Plan::arena_bytes)->arena_bytes();
}

std::vector<StepInfo> Engine::steps(int profile) const {
  const Blueprint::Version& version = state_->profile(profile).specialised;
  std::vector<StepInfo> steps;
  for (size_t segment = 0; segment < version.job_count(); ++segment) add_steps(*state_, version, segment, steps);
  return steps;
}

plan::Device& Engine::device() const { return *state_->device; }

Bytes Engine::serialize() const { return state_->file; }

}  // namespace stoker::engine
