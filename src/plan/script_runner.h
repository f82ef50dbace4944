#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ir/script.h"
#include "plan/recent_runs.h"

namespace stoker::plan {

/// Does a script's statements on the host, and issues its segments. It keeps their memory and recordings between runs.
class ScriptRunner {
 public:
  using Substitute = std::function<void(const Plan&, const Bindings&)>;

  struct Call {
    std::span<void* const> inputs;
    std::span<const int64_t> symbols;  ///< The given ones.
    void* arena = nullptr;             ///< Enough for each plan that is bounded.
    Stream stream = nullptr;
    bool replay = true;
    /// Hears the outputs' shapes once they are known, and says where they go.
    std::function<std::vector<void*>(const std::vector<Extents>&)> place_outputs;
    Substitute substitute;                         ///< If set, it runs each segment instead.
    const std::atomic<bool>* cancelled = nullptr;  ///< Another thread may set it, to end a loop with an error.
    const Externs* externs = nullptr;
  };

  /// `plans` has one for each segment. All three outlive the runner.
  ScriptRunner(Device& device, const ir::Script& script, std::span<const Plan> plans);

  /// Waits for the stream wherever the host must read from the device. The last segment is only issued.
  void run(const Call& call);

 private:
  /// Memory that grows, and never shrinks.
  struct Place {
    Memory memory;
    size_t capacity = 0;
    size_t bytes = 0;  ///< Of what a segment last wrote there.
  };

  /// What follows from the symbols that a segment last ran with.
  struct Sizes {
    std::vector<int64_t> symbols;
    std::vector<size_t> output_bytes;
    std::optional<ArenaLayout> layout;
  };

  struct Segment {
    std::optional<Sizes> sizes;
    RecentRuns runs;
  };

  void perform(const std::vector<ir::Statement>& statements);
  void perform(const ir::Guard& guard) const;
  void perform(const ir::Assign& assign);
  void perform(const ir::If& branch);
  void perform(const ir::While& repeat);
  void perform(const ir::Compute& compute) { issue(compute.segment, {}); }

  void issue(int segment, std::span<void* const> callers_outputs);
  const Sizes& sizes_of(int segment);
  /// The values of the sizes, with what they load fetched from the device.
  std::vector<int64_t> evaluate(std::span<const ir::Assign::Size> sizes);
  /// The first `kept` bytes survive if it has to grow.
  void* reserve(Place& place, size_t bytes, size_t kept = 0);

  Device& device_;
  const ir::Script& script_;
  std::span<const Plan> plans_;
  const Call* call_ = nullptr;
  std::vector<int64_t> symbols_;
  std::vector<Place> places_;
  std::vector<Segment> segments_;
  Place arena_;    ///< For plans that are not bounded.
  Place fetched_;  ///< On the host.
  /// Freeing would wait for all the work on the device. Places double as they grow, so these are less than what is
  /// used.
  std::vector<Memory> outgrown_;
};

}  // namespace stoker::plan
