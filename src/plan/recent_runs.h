#pragma once

#include <algorithm>
#include <list>
#include <utility>
#include <vector>

#include "plan/plan.h"

namespace stoker::plan {

/// A plan with all its arguments, which have been checked.
struct Run {
  const Plan* plan = nullptr;
  std::vector<int64_t> symbols;
  std::vector<void*> addresses;  ///< The inputs, and then the outputs.
  void* arena = nullptr;

  bool operator==(const Run&) const = default;

  Bindings bindings(const ArenaLayout* layout = nullptr) const {
    const std::span all(addresses);
    const size_t inputs = plan->program().inputs.size();
    return {all.first(inputs), all.subspan(inputs), symbols, arena, layout};
  }
};

/// Runs that may come again. Recording costs as much as many runs, so it waits until a run has come twice.
class RecentRuns {
 public:
  const Run& latest() const { return entries_.front().run; }

  /// `vet` sees a run that is new, and may refuse it by throwing.
  void make_latest(Run run, const std::function<void(const Run&)>& vet = {}) {
    if (const auto found = std::ranges::find(entries_, run, &Entry::run); found != entries_.end())
      return entries_.splice(entries_.begin(), entries_, found);
    if (vet) vet(run);
    entries_.push_front({std::move(run)});
    if (entries_.size() > kMostEntries) entries_.pop_back();
  }

  void issue_latest(Device& device, Stream stream, bool replay, const ArenaLayout* layout = nullptr) {
    Entry& entry = entries_.front();
    const auto issue = [&](Stream to) { entry.run.plan->run(entry.run.bindings(layout), to); };
    if (!replay) return issue(stream);
    if (std::exchange(entry.issued, true) && !entry.recording) entry.recording = device.record(issue);
    if (entry.recording)
      entry.recording->replay(stream);
    else
      issue(stream);
  }

 private:
  struct Entry {
    Run run;
    bool issued = false;
    std::unique_ptr<Recording> recording;
  };

  static constexpr size_t kMostEntries = 64;

  std::list<Entry> entries_;  ///< The latest first.
};

}  // namespace stoker::plan
