#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "plan/plan.h"

namespace stoker::plan {

/// A plan with all its arguments, which have been checked.
struct Run {
  const Plan* plan = nullptr;
  std::vector<int64_t> symbols;
  std::vector<void*> addresses;  ///< The inputs, and then the outputs.
  void* arena = nullptr;
  const Externs* externs = nullptr;

  bool operator==(const Run&) const = default;

  Bindings bindings(const ArenaLayout* layout = nullptr) const {
    const std::span all(addresses);
    const size_t inputs = plan->program().inputs.size();
    return {all.first(inputs), all.subspan(inputs), symbols, arena, layout, externs};
  }
};

/// Runs that may come again. Recording costs as much as many runs, so it waits until a run has come twice.
///
/// Where only the sizes come again, with new addresses, one recording serves them all: the steps that touch a tensor
/// which has moved are amended in it. A step that cannot be amended is issued by itself, between the stretches that are
/// replayed. So is a plugin that may not be recorded, in every run.
class RecentRuns {
 public:
  const Run& latest() const { return runs_.front().run; }
  /// `vet` sees a run that is new, and may refuse it by throwing.
  void make_latest(Run run, const std::function<void(const Run&)>& vet = {});
  void issue_latest(Device& device, Stream stream, bool replay, const ArenaLayout* layout = nullptr);

 private:
  struct Stretch {
    size_t first, end;  ///< Steps.
    std::unique_ptr<Recording> recording;
  };

  struct Entry {
    Run run;
    bool issued = false;
    std::optional<std::vector<Stretch>> stretches;
    std::vector<void*> recorded;  ///< The addresses in the stretches, if the run has none.
  };

  static std::vector<Stretch> record(Device& device, const Plan& plan, const Bindings& bindings, bool any_addresses);
  const std::vector<Stretch>& stretches_for_any_addresses(Device& device, const Run& run, const Bindings& bindings);

  // The latest first.
  std::list<Entry> runs_;
  std::list<Entry> sizes_;  ///< Their runs have no addresses.
};

}  // namespace stoker::plan
