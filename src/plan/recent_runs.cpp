#include "plan/recent_runs.h"

#include <algorithm>
#include <utility>

#include "plan/externs.h"

namespace stoker::plan {
namespace {

constexpr size_t kMostEntries = 64;

template <class Entry>
Entry& move_to_front(std::list<Entry>& entries, Run run, const std::function<void(const Run&)>& vet = {}) {
  if (const auto found = std::ranges::find(entries, run, &Entry::run); found != entries.end()) {
    entries.splice(entries.begin(), entries, found);
  } else {
    if (vet) vet(run);
    entries.push_front({std::move(run)});
  }
  if (entries.size() > kMostEntries) entries.pop_back();
  return entries.front();
}

/// Whether the step touches an input or an output whose place in Run::addresses passes the test.
template <class Test>
bool touches(const ir::Program& program, size_t step, const Test& test) {
  return std::ranges::any_of(program.steps[step].slots, [&](const ir::Slot& slot) {
    const ir::Buffer& buffer = program.buffers[slot.buffer];
    if (buffer.kind == ir::Buffer::Kind::input) return test(buffer.position);
    return buffer.kind == ir::Buffer::Kind::output && test(program.inputs.size() + buffer.position);
  });
}

Device::Work work_of(const Plan& plan, size_t step, const Bindings& bindings) {
  return [&plan, step, &bindings](Stream stream) { plan.run_step(step, bindings, stream); };
}

}  // namespace

void RecentRuns::make_latest(Run run, const std::function<void(const Run&)>& vet) {
  move_to_front(runs_, std::move(run), vet);
}

void RecentRuns::issue_latest(Device& device, Stream stream, bool replay, const ArenaLayout* layout) {
  Entry& entry = runs_.front();
  const Plan& plan = *entry.run.plan;
  const Bindings bindings = entry.run.bindings(layout);
  if (!replay) return plan.run(bindings, stream);

  const bool repeats = std::exchange(entry.issued, true);
  if (repeats && !entry.stretches) entry.stretches = record(device, plan, bindings, /*any_addresses=*/false);
  size_t step = 0;
  for (const Stretch& stretch : repeats ? *entry.stretches : stretches_for_any_addresses(device, entry.run, bindings)) {
    if (!stretch.recording) continue;
    for (; step < stretch.first; ++step) plan.run_step(step, bindings, stream);
    stretch.recording->replay(stream);
    step = stretch.end;
  }
  for (; step < plan.steps().size(); ++step) plan.run_step(step, bindings, stream);
}

const std::vector<RecentRuns::Stretch>& RecentRuns::stretches_for_any_addresses(Device& device, const Run& run,
                                                                                const Bindings& bindings) {
  Entry& entry = move_to_front(sizes_, {run.plan, run.symbols, {}, run.arena});
  static const std::vector<Stretch> kNone;
  if (!std::exchange(entry.issued, true)) return kNone;
  // Should an amendment fail, the next run finds no addresses, and records afresh.
  const std::vector<void*> recorded = std::exchange(entry.recorded, {});
  if (recorded.empty()) {
    entry.stretches = record(device, *run.plan, bindings, /*any_addresses=*/true);
  } else {
    const auto has_moved = [&](size_t place) { return run.addresses[place] != recorded[place]; };
    for (const auto& [first, end, recording] : *entry.stretches)
      for (size_t step = first; recording && step < end; ++step)
        if (touches(run.plan->program(), step, has_moved))
          recording->amend(step - first, work_of(*run.plan, step, bindings));
  }
  entry.recorded = run.addresses;
  return *entry.stretches;
}

std::vector<RecentRuns::Stretch> RecentRuns::record(Device& device, const Plan& plan, const Bindings& bindings,
                                                    bool any_addresses) {
  const ir::Program& program = plan.program();
  const auto is_recorded = [&](size_t step) {
    const auto may_move = [&](size_t /*place*/) { return any_addresses; };
    return is_replayable(program.steps[step]) &&
           (!touches(program, step, may_move) || plan.steps()[step].at(bindings.symbols).kernel->amendable());
  };
  std::vector<Stretch> stretches;
  for (size_t first = 0, end = 0; first < program.steps.size(); first = ++end) {
    std::vector<Device::Work> parts;
    for (; end < program.steps.size() && is_recorded(end); ++end) parts.push_back(work_of(plan, end, bindings));
    // One launch costs less than an amendment and a replay.
    const size_t fewest = any_addresses ? 2 : std::min<size_t>(2, program.steps.size());
    if (parts.size() >= fewest) stretches.push_back({first, end, device.record(parts)});
  }
  return stretches;
}

}  // namespace stoker::plan
