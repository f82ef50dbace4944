#include "plan/plan.h"

#include <utility>

namespace stoker::plan {
namespace {

void* advanced(void* base, size_t bytes) { return static_cast<std::byte*>(base) + bytes; }

ArenaLayout lay_out_with_workspaces(const ir::Program& program, std::span<const Plan::Step> steps) {
  std::vector<Lifetime> lifetimes = buffer_lifetimes(program);
  for (int step = 0; step < steps.size(); ++step)
    lifetimes.push_back({steps[step].kernel ? steps[step].kernel->workspace_bytes() : 0, step, step});
  return lay_out(lifetimes);
}

}  // namespace

BufferMap::BufferMap(std::shared_ptr<const ir::Program> program, std::vector<Memory> weights, ArenaLayout layout)
    : program_(std::move(program)), weights_(std::move(weights)), layout_(std::move(layout)) {}

void* BufferMap::address(int buffer, const Bindings& bindings) const {
  const ir::Buffer& described = program_->buffers[buffer];
  switch (described.kind) {
    case ir::Buffer::Kind::input:
      return bindings.inputs[described.position];
    case ir::Buffer::Kind::output:
      return bindings.outputs[described.position];
    case ir::Buffer::Kind::temporary:
      return advanced(bindings.arena, layout_.offsets[buffer]);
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

Plan::Plan(const std::shared_ptr<const ir::Program>& program, std::vector<Memory> weights, std::vector<Step> steps)
    : buffers_(program, std::move(weights), lay_out_with_workspaces(*program, steps)), steps_(std::move(steps)) {}

void Plan::run(const Bindings& bindings, Stream stream) const {
  for (size_t step = 0; step < steps_.size(); ++step) run_step(step, bindings, stream);
}

void Plan::run_step(size_t step, const Bindings& bindings, Stream stream) const {
  void* workspace = advanced(bindings.arena, buffers_.layout().offsets[program().buffers.size() + step]);
  steps_[step].kernel->run({buffers_.addresses(program().steps[step], bindings), bindings.symbols, workspace, stream,
                            /*backwards=*/step % 2 == 1});
}

}  // namespace stoker::plan
