#include "plan/plan.h"

#include <algorithm>
#include <utility>

namespace stoker::plan {
namespace {

ArenaLayout lay_out_with_workspaces(const ir::Program& program, std::span<const Plan::Step> steps,
                                    const BufferSize& bytes_of) {
  std::vector<Lifetime> lifetimes = buffer_lifetimes(program, bytes_of);
  for (int step = 0; step < steps.size(); ++step) lifetimes.push_back({steps[step].workspace_bytes(), step, step});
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

double Plan::Step::size_at(std::span<const int64_t> symbols) const {
  double size = 1;
  for (const int symbol : sizing_symbols) size *= static_cast<double>(symbols[symbol]);
  return size;
}

const Plan::Choice& Plan::Step::at(std::span<const int64_t> symbols) const {
  return *std::ranges::lower_bound(choices.begin(), choices.end() - 1, size_at(symbols), {}, &Choice::largest_size);
}

size_t Plan::Step::workspace_bytes() const {
  size_t bytes = 0;
  for (const Choice& choice : choices) bytes = std::max(bytes, choice.kernel ? choice.kernel->workspace_bytes() : 0);
  return bytes;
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
  const Kernel& kernel = *steps_[step].at(bindings.symbols).kernel;
  kernel.run({buffers_.addresses(program().steps[step], bindings), bindings.symbols, workspace, stream,
              runs_backwards(step), bindings.externs});
}

}  // namespace stoker::plan
