#include "plan/externs.h"

#include <mutex>

#include "plan/sizes.h"

namespace stoker::plan {
namespace {

using Instance = ir::ExternInstance;

std::unique_ptr<Instance> load(const Device& device, const ir::ExternFunction& function) {
  std::unique_ptr<Instance> original;
  device.as_current([&] { original = function.load(); });
  return original;
}

std::unique_ptr<Instance> copy_of(Device& device, Instance& original) {
  // Contexts may be made on several threads, and a plugin does not expect to be cloned so.
  static std::recursive_mutex mutex;
  const std::lock_guard lock(mutex);
  std::unique_ptr<Instance> copy;
  device.as_current([&] { copy = original.attach([&device](size_t bytes) { return device.allocate(bytes); }); });
  return copy;
}

/// The user's kernels are launched plainly, so they wait for all that came before, and the next step for them.
class ExternKernel final : public Kernel {
 public:
  ExternKernel(Device& device, const ir::Group& group, int tactic)
      : device_(device), group_(group), call_(*group.as<ir::ExternCall>()), tactic_(tactic) {}

  size_t workspace_bytes() const override { return call_.function->workspace_bytes; }

  void run(const Arguments& arguments) const override {
    // A build runs the user's code on made-up data only to choose between its tactics.
    if (arguments.externs == nullptr && call_.function->tactics.size() == 1) return;
    Instance& instance = arguments.externs ? (*arguments.externs)[*call_.function] : trial_instance();
    const auto tensors = [&](const std::vector<ir::View>& views) {
      std::vector<Instance::Tensor> all;
      for (const ir::View& view : views)
        all.push_back(
            {group_.slots[view.slot].dtype, evaluate_all(view.shape, arguments.symbols), arguments.slots[view.slot]});
      return all;
    };
    device_.as_current([&] {
      instance.run({tensors(call_.inputs), tensors(call_.outputs), tactic_, arguments.workspace, arguments.stream});
    });
  }

 private:
  Instance& trial_instance() const {
    if (!original_) original_ = load(device_, *call_.function);
    if (!trial_) trial_ = copy_of(device_, *original_);
    return *trial_;
  }

  Device& device_;
  const ir::Group& group_;
  const ir::ExternCall& call_;
  int tactic_;
  mutable std::unique_ptr<Instance> original_, trial_;
};

class ExternTactic final : public Tactic {
 public:
  ExternTactic(Device& device, const ir::Group& group, int tactic) : device_(device), group_(group), tactic_(tactic) {}

  std::string name() const override {
    const std::string& label = group_.as<ir::ExternCall>()->function->label;
    return tactic_ == 0 ? label : fmt::format("{} tactic {}", label, tactic_);
  }
  std::unique_ptr<Kernel> load(Binaries& /*binaries*/) override {
    return std::make_unique<ExternKernel>(device_, group_, tactic_);
  }

 private:
  Device& device_;
  const ir::Group& group_;
  int tactic_;
};

}  // namespace

Externs::Externs(Device& device, std::span<const Job> jobs) {
  if (!device.present()) return;
  for (const Job& job : jobs)
    for (const ir::Group& step : job.program->steps)
      if (const auto* call = step.as<ir::ExternCall>(); call && !instances_.contains(call->function->key))
        instances_.emplace(call->function->key, load(device, *call->function));
}

Externs Externs::attach(Device& device) const {
  Externs copies;
  for (const auto& [key, original] : instances_) copies.instances_.emplace(key, copy_of(device, *original));
  return copies;
}

Tactics extern_tactics(Device& device, const ir::Group& group) {
  Tactics tactics;
  for (const int tactic : group.as<ir::ExternCall>()->function->tactics)
    tactics.push_back(std::make_unique<ExternTactic>(device, group, tactic));
  return tactics;
}

bool is_replayable(const ir::Group& group) {
  const auto* call = group.as<ir::ExternCall>();
  return call == nullptr || call->function->capturable;
}

double time_of(Device& device, const ir::Group& group, const Device::Work& work) {
  if (is_replayable(group)) return device.time(work);
  const std::unique_ptr<Event> start = device.create_event();
  const std::unique_ptr<Event> end = device.create_event();
  device.execute([&](Stream stream) {
    start->record(stream);
    work(stream);
    end->record(stream);
  });
  return end->milliseconds_since(*start);
}

}  // namespace stoker::plan
