#include "plan/weights.h"

#include <algorithm>
#include <unordered_map>

#include "plan/arena.h"
#include "plan/workspace.h"

namespace stoker::plan {
namespace {

using Kind = ir::Buffer::Kind;

/// Setup's own temporaries have no key of their content, and are shared with nothing.
Hash key_of(const ir::Buffer& buffer) {
  return is_weight(buffer) ? buffer.key : Hash{reinterpret_cast<uintptr_t>(&buffer), 0};
}

class Preparation {
 public:
  Preparation(Device& device, std::span<const Job> jobs) : device_(device) {
    for (const Job& job : jobs) schedule(*job.program);
  }

  /// One allocation for all that lasts and one for all that does not: each is a slow call to the driver.
  void place(bool lasting) {
    std::vector<std::pair<Weight*, size_t>> offsets;
    size_t bytes = 0;
    for (Weight& weight : weights_) {
      if (weight.lasting != lasting || borrow(weight)) continue;
      offsets.emplace_back(&weight, bytes);
      bytes += aligned(most_bytes(*weight.buffer));
    }
    if (offsets.empty()) return;
    const Memory block = device_.allocate(bytes);
    for (const auto& [weight, offset] : offsets) {
      weight->memory = Memory(block, static_cast<std::byte*>(block.get()) + offset);
      const Bytes& data = weight->buffer->data;
      if (!data.empty()) device_.upload(weight->memory.get(), data.data(), data.size());
    }
  }

  void run_setup(const Contests& contests) {
    if (setup_.empty()) return;
    Workspace workspace(device_);
    device_.execute([&](Stream stream) {
      for (const auto& [program, group] : setup_) {
        std::vector<void*> slots;
        for (const ir::Slot& slot : group->slots) slots.push_back(memory_of(program->buffers[slot.buffer]).get());
        const auto run = [&](const Kernel& kernel) { kernel.run({slots, {}, workspace.reserve(kernel), stream}); };
        Contest& contest = contests.of(*group);
        contest.settle([&](Candidate& candidate) { return contest.try_out(candidate, run); });
      }
    });
  }

  std::vector<Memory> read_by_steps(const ir::Program& program) const {
    std::vector<Memory> memory(program.buffers.size());
    for (const ir::Group& step : program.steps)
      for (const ir::Slot& slot : step.slots)
        if (is_weight(program.buffers[slot.buffer])) memory[slot.buffer] = memory_of(program.buffers[slot.buffer]);
    return memory;
  }

 private:
  struct Weight {
    const ir::Buffer* buffer = nullptr;
    const ir::Program* maker = nullptr;  ///< The first program that needs it.
    bool lasting = false;
    Memory memory;
  };

  Weight& need(const ir::Program& program, const ir::Slot& slot) {
    const ir::Buffer& buffer = program.buffers[slot.buffer];
    const auto [entry, fresh] = positions_.try_emplace(key_of(buffer), weights_.size());
    if (fresh) weights_.push_back({&buffer, &program});
    return weights_[entry->second];
  }

  /// Walks setup backwards, keeping the groups that fill what is needed and what no earlier program makes.
  void schedule(const ir::Program& program) {
    for (const ir::Group& step : program.steps)
      for (const ir::Slot& slot : step.slots)
        if (is_weight(program.buffers[slot.buffer])) need(program, slot).lasting = true;
    const auto earlier = std::ssize(setup_);
    for (auto group = program.setup.rbegin(); group != program.setup.rend(); ++group) {
      const auto wanted = [&](int slot) {
        const auto found = positions_.find(key_of(program.buffers[group->slots[slot].buffer]));
        return found != positions_.end() && weights_[found->second].maker == &program;
      };
      if (std::ranges::none_of(group->written_slots(), wanted)) continue;
      for (const ir::Slot& slot : group->slots) need(program, slot);
      setup_.emplace_back(&program, &*group);
    }
    std::reverse(setup_.begin() + earlier, setup_.end());
  }

  /// The CPU reads a constant where it lies.
  bool borrow(Weight& weight) const {
    const Bytes& data = weight.buffer->data;
    if (device_.target().is_gpu() || data.empty() || reinterpret_cast<uintptr_t>(data.data()) % ir::kBufferAlignment)
      return false;
    weight.memory = Memory(std::make_shared<Bytes>(data), const_cast<std::byte*>(data.data()));
    return true;
  }

  const Memory& memory_of(const ir::Buffer& buffer) const { return weights_[positions_.at(key_of(buffer))].memory; }

  Device& device_;
  std::vector<Weight> weights_;
  std::unordered_map<Hash, size_t> positions_;
  std::vector<std::pair<const ir::Program*, const ir::Group*>> setup_;
};

}  // namespace

std::vector<std::vector<Memory>> prepare_weights(Device& device, std::span<const Job> jobs, const Contests& contests) {
  Preparation preparation(device, jobs);
  preparation.place(/*lasting=*/true);
  preparation.place(/*lasting=*/false);
  preparation.run_setup(contests);
  std::vector<std::vector<Memory>> weights;
  for (const Job& job : jobs) weights.push_back(preparation.read_by_steps(*job.program));
  return weights;
}

}  // namespace stoker::plan
