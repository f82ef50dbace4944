#include "engine/context.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "engine/input_shapes.h"
#include "engine/regions.h"
#include "plan/describe.h"
#include "plan/script_runner.h"
#include "plan/sizes.h"

namespace stoker::engine {

struct Context::State {
  std::shared_ptr<const Engine> owner;
  Arena strategy;
  std::shared_ptr<const Engine::State> planned = owner->state();
  const Engine::State& engine = *planned;
  plan::Externs externs = engine.externs.attach(*engine.device);
  plan::Memory arena;
  size_t arena_bytes = 0;
  InputShapes shapes{engine, 0};
  std::vector<void*> addresses = std::vector<void*>(engine.ports.size());
  std::map<int, Allocator> allocators;
  bool replay = true;
  /// The latest run's, if the arena may be too small for the plan's own layout, which serves all shapes.
  std::optional<plan::ArenaLayout> tight_layout;
  bool laid_out = false;                    ///< Whether that is still right for the shapes and the arena.
  plan::RecentRuns roomy_runs, tight_runs;  ///< Apart, as a recording holds its layout.
  bool unchanged = false;  ///< Whether shapes and addresses are still those of the latest of `recent()`.
  std::map<const ir::Script*, plan::ScriptRunner> runners;
  bool outputs_checked = false;        ///< Whether each output is known to have a bound or an allocator.
  std::vector<Extents> output_shapes;  ///< Of the latest run of a script.
  std::vector<Region> vetted;          ///< Likewise.
  bool captured = false;               ///< Whether a graph of the caller's refers to these plans and this arena.
  std::unique_ptr<State> superseded;   ///< Kept for such a graph, after a refit.

  void allocate_arena(int profile) {
    if (strategy == Arena::nothing) return;
    const size_t bytes =
        strategy == Arena::every_profile ? owner->device_memory_bytes() : owner->device_memory_bytes(profile);
    if (arena && bytes == arena_bytes) return;
    arena = engine.device->allocate(bytes);
    arena_bytes = bytes;
  }

  plan::RecentRuns& recent() { return tight_layout ? tight_runs : roomy_runs; }
  const plan::ArenaLayout* layout() const { return tight_layout ? &*tight_layout : nullptr; }

  /// For the current shapes alone. Nothing if that saves no memory, or for a script, whose sizes may be unknown.
  std::optional<plan::ArenaLayout> tight_layout_of(const Blueprint::Version& version) const {
    if (version.script) return std::nullopt;
    const plan::Plan& plan = engine.plans[version.first_job];
    plan::ArenaLayout tight = plan.layout_at(shapes.symbols());
    return tight.bytes < plan.arena_bytes() ? std::optional(std::move(tight)) : std::nullopt;
  }

  void* arena_of(size_t needed) const {
    STOKER_CHECK(needed <= arena_bytes,
                 "the run needs {} bytes of device memory, and the context has been given {}; call setDeviceMemoryV2",
                 needed, arena_bytes);
    return arena.get();
  }

  /// A tensor that is listed twice, as an input and as an output, need be bound only once.
  void* address_of(int port) const {
    return addresses[port] ? addresses[port] : addresses[owner->port_named(engine.ports[port].name)];
  }

  void check_aligned(int port, const void* address) const {
    const Port& tensor = engine.port(port);
    const int alignment =
        engine.device->target().is_gpu() && !tensor.on_host ? ir::kBufferAlignment : size_of(tensor.dtype);
    STOKER_CHECK(reinterpret_cast<uintptr_t>(address) % alignment == 0,
                 "the address of '{}' must be aligned to {} bytes, but it is {}", tensor.name, alignment, address);
  }

  /// Where a tensor of this shape lies in the run that is starting.
  void* place(int port, const Extents& shape) const {
    const Port& tensor = engine.ports[port];
    if (tensor.on_host) return nullptr;  // no step reads it
    if (const std::optional<int> input = tensor.aliased_input) {
      STOKER_CHECK(!addresses[port] || addresses[port] == addresses[*input],
                   "output '{}' aliases input '{}', so it must have that input's address, or none", tensor.name,
                   engine.ports[*input].name);
      return addresses[*input];
    }
    const auto allocator = allocators.find(port);
    if (allocator == allocators.end()) {
      STOKER_CHECK(address_of(port) || element_count(shape) == 0, "no address is set for {} '{}'",
                   tensor.is_input ? "input" : "output", tensor.name);
      return address_of(port);
    }
    const size_t bytes = element_count(shape) * size_of(tensor.dtype);
    void* address = allocator->second(shape, bytes);
    STOKER_CHECK(address || bytes == 0, "the allocator of output '{}' did not supply {} bytes", tensor.name, bytes);
    check_aligned(port, address);
    return address;
  }

  /// The caller may have changed them since the last call.
  void read_shape_inputs() {
    for (const auto& [port, range] : engine.profiles.front().value_ranges)
      if (shapes.set_values(port, addresses[port])) reconsider();
  }

  const Blueprint::Version& version() const { return engine.profile(shapes.profile()).version_for(shapes.symbols()); }

  Extents shape(int port) const {
    return engine.port(port).is_input || output_shapes.empty() ? shapes.shape(port)
                                                               : output_shapes[port - engine.input_count];
  }

  Region region(int port, const void* address, const Extents& shape) const {
    if (engine.ports[port].on_host) return {};
    return {address, static_cast<size_t>(element_count(shape)) * size_of(engine.ports[port].dtype)};
  }

  /// Memory that a capture allocates does not exist yet, so the device cannot be asked about it.
  void vet(std::span<const Region> regions, bool capturing) const {
    check_apart(engine, regions);
    if (!capturing) check_reachable(engine, regions);
  }

  /// Makes the coming run the latest of `recent()`, unless it is a script's.
  bool prepare_plain_run(bool capturing) {
    read_shape_inputs();
    if (unchanged) return true;
    const Blueprint::Version& chosen = version();
    if (chosen.script) return false;
    const size_t roomy = engine.arena_bytes(chosen);
    const bool has_room = roomy <= arena_bytes && arena_bytes != SIZE_MAX;
    if (!laid_out) tight_layout = has_room ? std::nullopt : tight_layout_of(chosen);
    laid_out = true;
    void* memory = arena_of(tight_layout ? tight_layout->bytes : roomy);
    plan::Run run{&engine.plans[chosen.first_job], shapes.symbols(), {}, memory, &externs};
    // At the optimum, what the host would have to do at other sizes may fold away.
    if (engine.profile(shapes.profile()).general.script && output_shapes.empty())
      for (const ir::TensorType& output : engine.outputs_of(chosen))
        output_shapes.push_back(plan::evaluate_all(output.shape, {}));
    for (int port = 0; port < engine.ports.size(); ++port) run.addresses.push_back(place(port, shape(port)));
    recent().make_latest(std::move(run), [this, capturing](const plan::Run& fresh) {
      std::vector<Region> regions;
      for (int port = 0; const void* address : fresh.addresses) {
        regions.push_back(region(port, address, shape(port)));
        ++port;
      }
      vet(regions, capturing);
    });
    unchanged = allocators.empty();
    return true;
  }

  /// A script's inputs are vetted before it starts, and its outputs once their shapes are known.
  void vet_for_script(const std::vector<Region>& regions) {
    if (regions.size() <= vetted.size() && std::equal(regions.begin(), regions.end(), vetted.begin())) return;
    vet(regions, /*capturing=*/false);
    vetted = regions;
  }

  std::vector<void*> place_outputs(std::vector<Region>& regions, const std::vector<Extents>& found) {
    output_shapes = found;
    std::vector<void*> outputs;
    for (int port = engine.input_count; const Extents& shape : found) {
      regions.push_back(region(port, outputs.emplace_back(place(port, shape)), shape));
      ++port;
    }
    vet_for_script(regions);
    return outputs;
  }

  void run_script(plan::Stream stream, std::atomic<bool>& cancelled, plan::ScriptRunner::Substitute substitute = {}) {
    const Blueprint::Version& chosen = version();
    std::vector<void*> inputs;
    std::vector<Region> regions;
    for (int port = 0; port < engine.input_count; ++port) {
      const Extents shape = shapes.shape(port);
      regions.push_back(region(port, inputs.emplace_back(place(port, shape)), shape));
    }
    vet_for_script(regions);
    for (int port = engine.input_count; !outputs_checked && port < engine.ports.size(); ++port)
      STOKER_CHECK(allocators.contains(port) || shapes.most_elements(port),
                   "data decides the size of output '{}', and nothing bounds it, so it needs an output allocator",
                   engine.ports[port].name);
    outputs_checked = true;
    output_shapes.clear();
    cancelled = false;
    const std::span plans = std::span(engine.plans).subspan(chosen.first_job, chosen.job_count());
    runners.try_emplace(chosen.script.get(), *engine.device, *chosen.script, plans)
        .first->second.run({inputs, shapes.symbols(), arena_of(engine.arena_bytes(chosen)), stream, replay,
                            std::bind_front(&State::place_outputs, this, std::ref(regions)), std::move(substitute),
                            &cancelled, &externs});
  }

  /// After a change of shapes or allocators.
  void reconsider() {
    unchanged = laid_out = outputs_checked = false;
    output_shapes.clear();
  }
};

Context::Context(std::shared_ptr<const Engine> engine, Arena arena) : state_(new State{std::move(engine), arena}) {
  const plan::Device& device = state_->owner->device();
  STOKER_CHECK(device.present(), "the engine cannot run: it was loaded for {}, which is only a target",
               device.description());
  state_->allocate_arena(0);
}

Context::~Context() = default;

Context::State& Context::current() {
  if (state_->planned == state_->owner->state()) return *state_;
  std::unique_ptr<State> next(new State{.owner = state_->owner,
                                        .strategy = state_->strategy,
                                        .arena = state_->arena,
                                        .arena_bytes = state_->arena_bytes,
                                        .shapes = state_->shapes,
                                        .addresses = state_->addresses,
                                        .allocators = state_->allocators,
                                        .replay = state_->replay});
  next->shapes.follow(next->engine);
  next->allocate_arena(profile());
  next->superseded = std::move(state_->captured ? state_ : state_->superseded);
  state_ = std::move(next);
  return *state_;
}

void Context::set_profile(int profile, plan::Stream stream) {
  if (profile == state_->shapes.profile()) return;
  InputShapes shapes(current().engine, profile);
  if (state_->strategy == Arena::current_profile) state_->engine.device->synchronize(stream);
  state_->allocate_arena(profile);
  state_->shapes = std::move(shapes);
  state_->reconsider();
}

int Context::profile() const { return state_->shapes.profile(); }

void Context::set_input_shape(int port, const Extents& shape) {
  if (state_->shapes.set(port, shape)) state_->reconsider();
}

bool Context::all_shapes_set() const { return state_->shapes.all_set(); }

bool Context::all_shape_inputs_bound() const {
  return std::ranges::all_of(state_->engine.profiles.front().value_ranges,
                             [&](const auto& input) { return state_->addresses[input.first] != nullptr; });
}

std::vector<int> Context::inputs_without_shape() const {
  state_->read_shape_inputs();
  std::vector<int> ports;
  for (int port = 0; port < state_->engine.input_count; ++port)
    if (!state_->shapes.is_set(port) || (state_->engine.ports[port].on_host && !state_->addresses[port]))
      ports.push_back(port);
  if (ports.empty()) state_->shapes.symbols();
  return ports;
}

Extents Context::shape(int port) const {
  if (!state_->engine.port(port).is_input) state_->read_shape_inputs();
  return state_->shape(port);
}

std::optional<size_t> Context::most_bytes(int port) const {
  const int bytes = size_of(state_->engine.port(port).dtype);
  state_->read_shape_inputs();
  const std::optional<int64_t> count = state_->shapes.most_elements(port);
  return count ? std::optional<size_t>(*count * bytes) : std::nullopt;
}

void Context::set_allocator(int port, Allocator allocator) {
  STOKER_CHECK(!state_->engine.port(port).is_input, "'{}' is not an output", state_->engine.port(port).name);
  STOKER_CHECK(!allocator || !state_->engine.port(port).aliased_input,
               "output '{}' aliases an input, so it takes no allocator", state_->engine.port(port).name);
  state_->allocators.erase(port);
  if (allocator) state_->allocators.emplace(port, std::move(allocator));
  state_->reconsider();
}

void Context::set_address(int port, void* address) {
  state_->check_aligned(port, address);
  if (state_->addresses[port] == address) return;
  if (state_->engine.ports[port].on_host) check_on_host(state_->engine, port, address);
  state_->addresses[port] = address;
  state_->unchanged = false;
}

void* Context::address(int port) const {
  state_->engine.port(port);
  return state_->addresses[port];
}

void Context::set_arena(void* memory, size_t bytes) {
  STOKER_CHECK(reinterpret_cast<uintptr_t>(memory) % plan::kMemoryAlignment == 0,
               "the device memory must be aligned to {} bytes, but it is at {}", plan::kMemoryAlignment, memory);
  if (memory == state_->arena.get() && bytes == state_->arena_bytes) return;
  STOKER_CHECK(!memory || bytes == 0 || state_->engine.device->can_reach(memory),
               "the device memory at {} is not on the engine's GPU; is it a host pointer?", memory);
  state_->strategy = Arena::nothing;
  state_->arena = plan::Memory(plan::Memory(), memory);
  state_->arena_bytes = memory ? bytes : 0;
  state_->unchanged = state_->laid_out = false;
}

size_t Context::arena_bytes() {
  State& state = current();
  state.read_shape_inputs();
  const std::optional<plan::ArenaLayout> tight = state.tight_layout_of(state.version());
  return tight ? tight->bytes : state.engine.arena_bytes(state.version());
}

std::vector<StepInfo> Context::steps() {
  State& state = current();
  state.read_shape_inputs();
  return all_shapes_set() && all_shape_inputs_bound() ? state.engine.steps(state.version(), state.shapes.symbols())
                                                      : state.owner->steps(profile());
}

void Context::set_replay(bool enabled) { state_->replay = enabled; }

void Context::enqueue(plan::Stream stream) {
  State& state = current();
  plan::Device& device = *state.engine.device;
  const bool capturing = device.is_capturing(stream);
  if (!state.prepare_plain_run(capturing)) return state.run_script(stream, cancelled_);
  state.captured = state.captured || capturing;
  state.recent().issue_latest(device, stream, state.replay && !capturing, state.layout());
}

std::vector<Context::StepTime> Context::run_profiled(plan::Stream stream) {
  plan::Device& device = *current().engine.device;
  STOKER_CHECK(!device.is_capturing(stream), "a run cannot be profiled while its stream is being captured");
  std::vector<StepTime> times;
  std::map<const ir::Group*, size_t> positions;
  // A step never reads what it writes, so repeating it in place leaves the outputs right.
  const auto time_steps = [&](const plan::Plan& plan, const plan::Bindings& bindings) {
    device.synchronize(stream);
    for (size_t step = 0; const ir::Group& group : plan.program().steps) {
      const auto [position, is_new] = positions.try_emplace(&group, times.size());
      if (is_new) times.push_back({plan::name_of(group), &group, plan::sizes_of(group, bindings.symbols)});
      StepTime& time = times[position->second];
      ++time.calls;
      time.work += plan::work_of(group, bindings.symbols);
      time.milliseconds += time_of(device, group, [&](plan::Stream own) { plan.run_step(step, bindings, own); });
      ++step;
    }
  };
  if (state_->prepare_plain_run(/*capturing=*/false))
    time_steps(*state_->recent().latest().plan, state_->recent().latest().bindings(state_->layout()));
  else
    state_->run_script(stream, cancelled_, time_steps);
  return times;
}

}  // namespace stoker::engine
