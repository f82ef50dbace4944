#include "engine/engine.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/laps.h"
#include "engine/aliases.h"
#include "engine/engine_state.h"
#include "engine/file/contents.h"
#include "engine/placement.h"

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

void add_ports(const network::Network& network, const network::BuildOptions& options, Engine::State& state) {
  const std::vector<ir::TensorType>& outputs = state.outputs_of(state.profiles.front().general);
  state.input_count = static_cast<int>(network.inputs.size());
  for (const network::TensorId input : network.inputs)
    state.ports.push_back({network.tensors[input].name, true, *network.tensors[input].dtype});
  for (size_t k = 0; k < network.outputs.size(); ++k)
    state.ports.push_back({network.tensors[network.outputs[k]].name, false, outputs[k].dtype});
  for (int number = 0; const Port& port : state.ports) state.first_port_named.emplace(port.name, number++);
  for (int port = 0; port < state.ports.size(); ++port) state.ports[port].shape = common_shape(state, port);
  for (const auto& [input, range] : state.profiles.front().value_ranges) state.ports[input].on_host = true;
  for (const passes::Alias& alias : aliases_of(network, options))
    state.ports[state.input_count + alias.output].aliased_input = alias.input;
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

size_t Engine::State::arena_bytes(const Blueprint::Version& version) const {
  const std::span segments = std::span(plans).subspan(version.first_job, version.job_count());
  return std::ranges::max_element(segments, {}, &plan::Plan::arena_bytes)->arena_bytes();
}

std::shared_ptr<const Engine::State> Engine::replay(const file::Lasting& lasting, std::shared_ptr<plan::Device> device,
                                                    plan::Answers& answers, const Log& passes_log,
                                                    const Log& log) const {
  auto state = std::make_shared<State>();
  state->device = std::move(device);
  Laps laps(log);
  Blueprint blueprint = make_blueprint(lasting.network, lasting.options, state->device->target(), passes_log);
  laps.end("optimising the graph");
  if (!may_recompile_) answers.binaries.seal();
  const auto is_refused = [&] { return !may_recompile_ && answers.binaries.has_missed(); };
  try {
    state->plans = plan::load(*state->device, blueprint.jobs, plan_settings(lasting.options, log), answers);
  } catch (const Error&) {
    if (!is_refused()) throw;
  }
  STOKER_CHECK(!is_refused(),
               "the engine lacks kernels that it needs here, and compiling is forbidden; build it again");
  state->jobs = std::move(blueprint.jobs);
  state->externs = plan::Externs(*state->device, state->jobs);
  state->why_wide = std::move(blueprint.why_wide);
  state->profiles = std::move(blueprint.profiles);
  add_ports(lasting.network, lasting.options, *state);
  return state;
}

std::shared_ptr<Engine> Engine::load(std::span<const std::byte> file, const Placement& placement, const Log& log) {
  return load(file::aligned_copy(file), placement, log);
}

std::shared_ptr<Engine> Engine::load(const Bytes& file, const Placement& placement, const Log& log) {
  if (!file::is_aligned(file)) return load(file.span(), placement, log);
  Laps laps(log);
  const file::Sections sections = file::unpack(file);
  const file::Lasting lasting = file::read_lasting(sections);
  plan::Answers answers;
  const std::optional<file::Provenance> built = file::read_disposable(sections.disposable, answers);
  laps.end("reading the engine");

  const bool requested = built && built->target_requested;
  const std::shared_ptr<plan::Device> device =
      device_for_load(placement, lasting.for_gpu, requested ? std::optional(built->target) : std::nullopt, log);
  laps.end("opening the device");
  const bool replayed = built && built->target.architecture == device->target().architecture;
  if (!replayed) {
    const std::string origin = !built ? "by another release" : "for another device (" + built->target.name() + ")";
    STOKER_CHECK(placement.may_recompile,
                 "the engine was built {}, and compiling it again for {} is forbidden; build it again there", origin,
                 device->description());
    log(Severity::warning, "The engine was built {}, so it is compiled again for {}, without tuning", origin,
        device->description());
  }

  std::shared_ptr<Engine> engine(new Engine);
  engine->may_recompile_ = placement.may_recompile;
  const size_t stored = answers.binaries.entries().size();
  // What the passes have to say about this target was said when the engine was built.
  engine->state_ = engine->replay(lasting, device, answers, replayed ? Log() : log, log);
  if (const size_t compiled = answers.binaries.entries().size() - stored; replayed && compiled != 0)
    log(Severity::warning, "The engine lacks {} kernels that this GPU or release needs, so they were compiled",
        compiled);
  engine->file_ = file;
  engine->name_ = lasting.network.name;
  engine->options_ = lasting.options;
  engine->ports_ = engine->state_->ports;
  return engine;
}

int Engine::port_named(std::string_view name) const {
  if (const auto found = state_->first_port_named.find(name); found != state_->first_port_named.end())
    return found->second;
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

const network::ShapeRange& Engine::value_range(int profile, int port) const {
  STOKER_CHECK(state_->port(port).on_host, "'{}' is not a shape input", state_->port(port).name);
  state_->profile(profile);
  return options_.shape_values[profile].at(ports_[port].name);
}

size_t Engine::device_memory_bytes() const {
  return std::ranges::max_element(state_->plans, {}, &plan::Plan::arena_bytes)->arena_bytes();
}

size_t Engine::device_memory_bytes(int profile) const {
  const Blueprint::Profile& versions = state_->profile(profile);
  return std::max(state_->arena_bytes(versions.general), state_->arena_bytes(versions.specialised));
}

std::vector<StepInfo> Engine::steps(int profile) const { return state_->steps(state_->profile(profile).specialised); }

plan::Device& Engine::device() const { return *state_->device; }

}  // namespace stoker::engine
