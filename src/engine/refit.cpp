// A refit writes the engine file with the new weights and loads it, so every pass decides afresh whatever it took from
// their values. If the steps come out as before, which is usual, only the weights on the device are overwritten.
#include <algorithm>
#include <map>

#include "engine/engine_state.h"
#include "engine/file/contents.h"
#include "engine/narrow_weights.h"

namespace stoker::engine {
namespace {

using State = Engine::State;

void check_same_interface(const State& before, const State& after) {
  for (int port = 0; port < std::ssize(before.ports); ++port)
    for (size_t profile = 0; profile < before.profiles.size(); ++profile)
      STOKER_CHECK(before.shape_of(port, before.profiles[profile]) == after.shape_of(port, after.profiles[profile]),
                   "the new weights change the shape of '{}'; build an engine from them instead",
                   before.ports[port].name);
}

bool does_the_same(const plan::Plan& before, const plan::Plan& after) {
  const ir::Program& old = before.program();
  const ir::Program& fresh = after.program();
  const auto same_buffer = [&](const ir::Slot& a, const ir::Slot& b) {
    return a.buffer == b.buffer && old.buffers[a.buffer].kind == fresh.buffers[b.buffer].kind &&
           old.buffers[a.buffer].position == fresh.buffers[b.buffer].position;
  };
  const auto same_step = [&](const ir::Group& a, const ir::Group& b) {
    return std::ranges::equal(a.slots, b.slots, same_buffer) && ir::to_string(a) == ir::to_string(b);
  };
  const auto same_tactics = [](const plan::Plan::Step& a, const plan::Plan::Step& b) {
    return std::ranges::equal(a.choices, b.choices, {}, &plan::Plan::Choice::tactic, &plan::Plan::Choice::tactic);
  };
  return std::ranges::equal(old.steps, fresh.steps, same_step) &&
         std::ranges::equal(old.guards, fresh.guards, {}, &ir::Guard::condition, &ir::Guard::condition) &&
         std::ranges::equal(before.steps(), after.steps(), same_tactics);
}

struct Source {
  const void* address;
  size_t bytes;

  bool operator==(const Source&) const = default;
};

/// What to copy over each of the old weights, for the old plans to give the new results. Nothing if they cannot.
std::optional<std::map<void*, Source>> match_weights(const State& before, const State& after) {
  const auto has_script = [](const Blueprint::Profile& profile) {
    return profile.general.script || profile.specialised.script;
  };
  // A script may have weights in its statements, and the CPU's kernels keep packed copies. Neither is ever captured.
  if (!before.device->target().is_gpu() || std::ranges::any_of(before.profiles, has_script) ||
      std::ranges::any_of(after.profiles, has_script) || !std::ranges::equal(before.plans, after.plans, does_the_same))
    return std::nullopt;
  std::map<void*, Source> sources;
  for (size_t job = 0; job < before.plans.size(); ++job) {
    const std::span<const plan::Memory> old = before.plans[job].weights();
    for (size_t buffer = 0; buffer < old.size(); ++buffer) {
      const size_t bytes = old[buffer] ? plan::most_bytes(before.plans[job].program().buffers[buffer]) : 0;
      if (bytes == 0) continue;
      const Source source{after.plans[job].weights()[buffer].get(), bytes};
      // Two weights that were equal, and so were stored once, may no longer be.
      if (sources.try_emplace(old[buffer].get(), source).first->second != source) return std::nullopt;
    }
  }
  return sources;
}

}  // namespace

network::NamedWeights Engine::weight_prototypes() const {
  return network::weight_prototypes(file::read_lasting(file::unpack(file_)).network);
}

void Engine::refit(const network::NamedWeights& weights, const Log& log) {
  const file::Sections old = file::unpack(file_);
  file::Lasting lasting = file::read_lasting(old);
  lasting.network = network::with_weights(std::move(lasting.network), weights);
  // Only what is given may be rounded: the rest must come through any number of refits unchanged.
  if (options_.fp16 || options_.bf16)
    narrow_weights(lasting.network, make_blueprint(lasting.network, options_, device().target(), {}).jobs,
                   /*refittable=*/true, [&](const network::Tensor& tensor) { return weights.contains(tensor.name); });
  file::WeightsWriter stored;
  const Bytes written = file::write_lasting(lasting, stored);
  Bytes file = file::pack(written, stored, old.disposable);

  const file::Sections sections = file::unpack(file);
  plan::Answers answers;
  const std::optional<file::Provenance> built = file::read_disposable(sections.disposable, answers);
  const size_t binaries = answers.binaries.entries().size();
  const auto fresh = replay(file::read_lasting(sections), state_->device, answers, Log(), log);
  check_same_interface(*state_, *fresh);
  if (built && answers.binaries.entries().size() != binaries)
    file = file::pack(written, stored, file::write_disposable(*built, answers));

  if (const auto sources = match_weights(*state_, *fresh); sources && device().present()) {
    device().execute([&](plan::Stream stream) {
      for (const auto& [address, source] : *sources) device().copy(address, source.address, source.bytes, stream);
    });
  } else {
    if (device().target().is_gpu())
      log(Severity::warning,
          "The refitted engine was planned again. Steps that changed are not tuned, and a CUDA graph that the program "
          "captured earlier must be captured again");
    state_ = fresh;
  }
  file_ = std::move(file);
}

}  // namespace stoker::engine
