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

bool touches_callers_memory(const ir::Program& program, const ir::Group& step) {
  return std::ranges::any_of(step.slots, [&](const ir::Slot& slot) {
    const ir::Buffer::Kind kind = program.buffers[slot.buffer].kind;
    return kind == ir::Buffer::Kind::input || kind == ir::Buffer::Kind::output;
  });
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
  if (!entry.stretches) entry.stretches = record(device, *run.plan, bindings, /*any_addresses=*/true);
  return *entry.stretches;
}

std::vector<RecentRuns::Stretch> RecentRuns::record(Device& device, const Plan& plan, const Bindings& bindings,
                                                    bool any_addresses) {
  const ir::Program& program = plan.program();
  const auto is_recorded = [&](const ir::Group& step) {
    return is_replayable(step) && !(any_addresses && touches_callers_memory(program, step));
  };
  std::vector<Stretch> stretches;
  for (size_t first = 0, end = 0; first < program.steps.size(); first = ++end) {
    while (end < program.steps.size() && is_recorded(program.steps[end])) ++end;
    if (end - first < std::min<size_t>(2, program.steps.size())) continue;
    const auto issue = [&](Stream to) {
      for (size_t step = first; step < end; ++step) plan.run_step(step, bindings, to);
    };
    stretches.push_back({first, end, device.record(issue)});
  }
  return stretches;
}

}  // namespace stoker::plan
