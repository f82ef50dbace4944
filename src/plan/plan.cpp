#include "plan/plan.h"

#include <utility>

namespace stoker::plan {
namespace {

ArenaLayout lay_out_with_workspaces(const ir::Program& program, std::span<const Plan::Step> steps,
                                    const BufferSize& bytes_of) {
  std::vector<Lifetime> lifetimes = buffer_lifetimes(program, bytes_of);
  for (int step = 0; step < steps.size(); ++step)
    lifetimes.push_back({steps[step].kernel ? steps[step].kernel->workspace_bytes() : 0, step, step});
  return lay_out(lifetimes);
}

}  // namespace

BufferMap::BufferMap(std::shared_ptr<const ir::Program> program, std::vector<Memory> weights, ArenaLayout layout)
    : program_(std::move(program)), weights_(std::move(weights)), layout_(std::move(layout)) {}

void* BufferMap::in_arena(size_t entry, const Bindings& bindings) const {
  return static_cast<std::byte*>(bindings.arena) + (bindings.layout ? *bindings.layout : layout_).offsets[entry];
}

void* BufferMap::address(int buffer, const Bindings& bindings) const {
  const ir::Buffer& described = program_->buffers[buffer];
  switch (described.kind) {
    case ir::Buffer::Kind::input:
      return bindings.inputs[described.position];
    case ir::Buffer::Kind::output:
      return bindings.outputs[described.position];
    case ir::Buffer::Kind::temporary:
      return in_arena(buffer, bindings);
    default:
      return weights_[buffer].get();
  }
}

std::vector<void*> BufferMap::addresses(const ir::Group& group, const Bindings& bindings) const {
  std::vector<void*> slots;
  slots.reserve(group.slots.size());
  for (const ir::Slot& slot : group.slots) slots.push_back(address(slot.buffer, bindings));
  return slots;
}

Plan::Plan(const std::shared_ptr<const ir::Program>& program, std::vector<Memory> weights, std::vector<Step> steps,
           bool bounded)
    : buffers_(program, std::move(weights),
               bounded ? lay_out_with_workspaces(*program, steps, most_bytes) : ArenaLayout()),
      steps_(std::move(steps)),
      bounded_(bounded) {}

ArenaLayout Plan::layout_at(std::span<const int64_t> symbols) const {
  return lay_out_with_workspaces(program(), steps_,
                                 [&](const ir::Buffer& buffer) { return bytes_at(buffer, symbols); });
}

void Plan::run(const Bindings& bindings, Stream stream) const {
  for (size_t step = 0; step < steps_.size(); ++step) run_step(step, bindings, stream);
}

void Plan::run_step(size_t step, const Bindings& bindings, Stream stream) const {
  void* workspace = buffers_.in_arena(program().buffers.size() + step, bindings);
  steps_[step].kernel->run({buffers_.addresses(program().steps[step], bindings), bindings.symbols, workspace, stream,
                            /*backwards=*/step % 2 == 1, bindings.externs});
}

}  // namespace stoker::plan
