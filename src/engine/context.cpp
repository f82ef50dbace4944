#include "engine/context.h"

#include <map>
#include <utility>

#include "base/error.h"
#include "engine/input_shapes.h"
#include "plan/describe.h"
#include "plan/script_runner.h"

namespace stoker::engine {
namespace {

plan::Memory allocate_arena(const Engine& engine) {
  STOKER_CHECK(engine.device().present(), "the engine cannot run: it was loaded for {}, which is only a target",
               engine.device().description());
  return engine.device().allocate(engine.device_memory_bytes());
}

}  // namespace

struct Context::State {
  std::shared_ptr<const Engine> owner;
  const Engine::State& engine = owner->state();
  plan::Memory arena = allocate_arena(*owner);
  InputShapes shapes{engine, 0};
  std::vector<void*> addresses = std::vector<void*>(engine.ports.size());
  std::map<int, Allocator> allocators;
  bool replay = true;
  plan::RecentRuns recent;
  bool unchanged = false;  ///< Whether shapes and addresses are still those of the latest of `recent`.
  std::map<const ir::Script*, plan::ScriptRunner> runners;
  bool outputs_checked = false;        ///< Whether each output is known to have a bound or an allocator.
  std::vector<Extents> output_shapes;  ///< Of the latest run of a script.

  /// A tensor that is listed twice, as an input and as an output, need be bound only once.
  void* address_of(int port) const {
    return addresses[port] ? addresses[port] : addresses[owner->port_named(engine.ports[port].name)];
  }

  void check_aligned(int port, const void* address) const {
    const Port& tensor = engine.port(port);
    const int alignment = engine.device->target().is_gpu() ? ir::kBufferAlignment : size_of(tensor.dtype);
    STOKER_CHECK(reinterpret_cast<uintptr_t>(address) % alignment == 0,
                 "the address of '{}' must be aligned to {} bytes, but it is {}", tensor.name, alignment, address);
  }

  /// Where a tensor of this shape lies in the run that is starting.
  void* place(int port, const Extents& shape) const {
    const Port& tensor = engine.ports[port];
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

  const Blueprint::Version& version() const {
    return engine.profile(shapes.profile()).version_for(shapes.symbols(), engine.jobs);
  }

  /// Makes the coming run the latest of `recent`, unless it is a script's.
  bool prepare_plain_run() {
    if (unchanged) return true;
    if (version().script) return false;
    plan::Run run{&engine.plans[version().first_job], shapes.symbols(), {}, arena.get()};
    for (int port = 0; port < engine.ports.size(); ++port) run.addresses.push_back(place(port, shapes.shape(port)));
    recent.make_latest(std::move(run));
    unchanged = allocators.empty();
    return true;
  }

  std::vector<void*> place_outputs(const std::vector<Extents>& found) {
    output_shapes = found;
    std::vector<void*> outputs;
    for (int port = engine.input_count; const Extents& shape : found) outputs.push_back(place(port++, shape));
    return outputs;
  }

  void run_script(plan::Stream stream, plan::ScriptRunner::Substitute substitute = {}) {
    const Blueprint::Version& chosen = version();
    std::vector<void*> inputs;
    for (int port = 0; port < engine.input_count; ++port) inputs.push_back(place(port, shapes.shape(port)));
    for (int port = engine.input_count; !outputs_checked && port < engine.ports.size(); ++port)
      STOKER_CHECK(allocators.contains(port) || shapes.most_elements(port),
                   "data decides the size of output '{}', and nothing bounds it, so it needs an output allocator",
                   engine.ports[port].name);
    outputs_checked = true;
    output_shapes.clear();
    const std::span plans = std::span(engine.plans).subspan(chosen.first_job, chosen.job_count());
    runners.try_emplace(chosen.script.get(), *engine.device, *chosen.script, plans)
        .first->second.run({inputs, shapes.symbols(), arena.get(), stream, replay,
                            std::bind_front(&State::place_outputs, this), std::move(substitute)});
  }

  /// After a change of shapes or allocators.
  void reconsider() {
    unchanged = outputs_checked = false;
    output_shapes.clear();
  }
};

Context::Context(std::shared_ptr<const Engine> engine) : state_(new State{std::move(engine)}) {}

Context::~Context() = default;

void Context::set_profile(int profile) {
  if (profile == state_->shapes.profile()) return;
  state_->shapes = InputShapes(state_->engine, profile);
  state_->reconsider();
}

int Context::profile() const { return state_->shapes.profile(); }

void Context::set_input_shape(int port, const Extents& shape) {
  if (state_->shapes.set(port, shape)) state_->reconsider();
}

bool Context::all_shapes_set() const { return state_->shapes.all_set(); }

Extents Context::shape(int port) const {
  if (state_->engine.port(port).is_input || state_->output_shapes.empty()) return state_->shapes.shape(port);
  return state_->output_shapes[port - state_->engine.input_count];
}

std::optional<size_t> Context::most_bytes(int port) const {
  const int bytes = size_of(state_->engine.port(port).dtype);
  const std::optional<int64_t> count = state_->shapes.most_elements(port);
  return count ? std::optional<size_t>(*count * bytes) : std::nullopt;
}

void Context::set_allocator(int port, Allocator allocator) {
  STOKER_CHECK(!state_->engine.port(port).is_input, "'{}' is not an output", state_->engine.port(port).name);
  state_->allocators.erase(port);
  if (allocator) state_->allocators.emplace(port, std::move(allocator));
  state_->reconsider();
}

void Context::set_address(int port, void* address) {
  state_->check_aligned(port, address);
  if (std::exchange(state_->addresses[port], address) != address) state_->unchanged = false;
}

void* Context::address(int port) const {
  state_->engine.port(port);
  return state_->addresses[port];
}

void Context::set_replay(bool enabled) { state_->replay = enabled; }

void Context::enqueue(plan::Stream stream) {
  plan::Device& device = *state_->engine.device;
  if (!state_->prepare_plain_run()) return state_->run_script(stream);
  state_->recent.issue_latest(device, stream, state_->replay && !device.is_capturing(stream));
}

std::vector<Context::StepTime> Context::run_profiled(plan::Stream stream) {
  plan::Device& device = *state_->engine.device;
  STOKER_CHECK(!device.is_capturing(stream), "a run cannot be profiled while its stream is being captured");
  std::vector<StepTime> times;
  std::map<const ir::Group*, size_t> positions;  // a step in a loop is listed once, with the sum of its times
  // A step never reads what it writes, so repeating it in place leaves the outputs right.
  const auto time_steps = [&](const plan::Plan& plan, const plan::Bindings& bindings) {
    device.synchronize(stream);
    for (size_t step = 0; const ir::Group& group : plan.program().steps) {
      const auto [position, is_new] = positions.try_emplace(&group, times.size());
      if (is_new) times.push_back({plan::name_of(group)});
      times[position->second].milliseconds +=
          device.time([&](plan::Stream own) { plan.run_step(step, bindings, own); });
      ++step;
    }
  };
  if (state_->prepare_plain_run())
    time_steps(*state_->recent.latest().plan, state_->recent.latest().bindings());
  else
    state_->run_script(stream, time_steps);
  return times;
}

}  // namespace stoker::engine
