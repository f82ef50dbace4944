#include "engine/context.h"

#include <algorithm>
#include <list>

#include "base/error.h"
#include "engine/input_shapes.h"
#include "plan/describe.h"

namespace stoker::engine {
namespace {

/// A plan with all its arguments, which have been checked.
struct Run {
  const plan::Plan* plan = nullptr;
  std::vector<int64_t> symbols;
  std::vector<void*> addresses;  ///< By port.

  bool operator==(const Run&) const = default;
};

/// A run that may come again. Recording costs as much as many runs, so it waits until the run has come twice.
struct RecentRun {
  Run run;
  bool issued = false;
  std::unique_ptr<plan::Recording> recording;
};

constexpr size_t kMostRecentRuns = 64;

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
  bool replay = true;
  std::list<RecentRun> recent;  ///< The latest first.
  bool unchanged = false;       ///< Whether shapes and addresses are still those of the latest run.

  /// A tensor that is listed twice, as an input and as an output, need be bound only once.
  void* address_of(int port) const {
    return addresses[port] ? addresses[port] : addresses[owner->port_named(engine.ports[port].name)];
  }

  Run checked_run() const {
    const Blueprint::Profile& profile = engine.profile(shapes.profile());
    Run run{.symbols = shapes.symbols()};
    run.plan = &engine.plans[run.symbols == profile.optimum ? profile.specialised : profile.general];
    for (int port = 0; port < engine.ports.size(); ++port) {
      run.addresses.push_back(address_of(port));
      STOKER_CHECK(run.addresses.back() || element_count(shapes.shape(port)) == 0, "no address is set for {} '{}'",
                   engine.ports[port].is_input ? "input" : "output", engine.ports[port].name);
    }
    return run;
  }

  RecentRun& current() {
    if (unchanged) return recent.front();
    Run run = checked_run();
    if (const auto found = std::ranges::find(recent, run, &RecentRun::run); found != recent.end())
      recent.splice(recent.begin(), recent, found);
    else
      recent.push_front({std::move(run)});
    if (recent.size() > kMostRecentRuns) recent.pop_back();
    unchanged = true;
    return recent.front();
  }

  plan::Bindings bindings(const Run& run) const {
    const std::span all(run.addresses);
    return {all.first(engine.input_count), all.subspan(engine.input_count), run.symbols, arena.get()};
  }
};

Context::Context(std::shared_ptr<const Engine> engine) : state_(new State{std::move(engine)}) {}

Context::~Context() = default;

void Context::set_profile(int profile) {
  if (profile == state_->shapes.profile()) return;
  state_->shapes = InputShapes(state_->engine, profile);
  state_->unchanged = false;
}

int Context::profile() const { return state_->shapes.profile(); }

void Context::set_input_shape(int port, const Extents& shape) {
  if (state_->shapes.set(port, shape)) state_->unchanged = false;
}

bool Context::all_shapes_set() const { return state_->shapes.all_set(); }

Extents Context::shape(int port) const { return state_->shapes.shape(port); }

void Context::set_address(int port, void* address) {
  const Port& tensor = state_->engine.port(port);
  const int alignment = state_->engine.device->target().is_gpu() ? ir::kBufferAlignment : size_of(tensor.dtype);
  STOKER_CHECK(reinterpret_cast<uintptr_t>(address) % alignment == 0,
               "the address of '{}' must be aligned to {} bytes, but it is {}", tensor.name, alignment, address);
  if (std::exchange(state_->addresses[port], address) != address) state_->unchanged = false;
}

void* Context::address(int port) const {
  state_->engine.port(port);
  return state_->addresses[port];
}

void Context::set_replay(bool enabled) { state_->replay = enabled; }

void Context::enqueue(plan::Stream stream) {
  plan::Device& device = *state_->engine.device;
  RecentRun& current = state_->current();
  const auto issue = [&](plan::Stream to) { current.run.plan->run(state_->bindings(current.run), to); };
  if (!state_->replay || device.is_capturing(stream)) return issue(stream);
  if (std::exchange(current.issued, true) && !current.recording) current.recording = device.record(issue);
  if (current.recording)
    current.recording->replay(stream);
  else
    issue(stream);
}

std::vector<Context::StepTime> Context::run_profiled(plan::Stream stream) {
  plan::Device& device = *state_->engine.device;
  const Run& run = state_->current().run;
  const plan::Bindings bindings = state_->bindings(run);
  STOKER_CHECK(!device.is_capturing(stream), "a run cannot be profiled while its stream is being captured");
  device.synchronize(stream);
  // A step never reads what it writes, so repeating it in place leaves the outputs right.
  std::vector<StepTime> times;
  for (const ir::Group& group : run.plan->program().steps) {
    const size_t step = times.size();
    const double milliseconds = device.time([&](plan::Stream own) { run.plan->run_step(step, bindings, own); });
    times.push_back({plan::name_of(group), milliseconds});
  }
  return times;
}

}  // namespace stoker::engine
