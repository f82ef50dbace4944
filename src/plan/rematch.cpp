#include "plan/rematch.h"

#include <algorithm>
#include <array>

#include "plan/plan.h"
#include "plan/workspace.h"

namespace stoker::plan {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kShortestStepMilliseconds = 0.001;
constexpr double kWorstRatio = 1.6;
constexpr int kPairsInRound = 3;

double ratio_of(const Challenger& challenger) {
  return std::max(challenger.milliseconds, kShortestStepMilliseconds) /
         std::max(challenger.winners_milliseconds, kShortestStepMilliseconds);
}

/// Greater for one that came closer, and whose Group takes more of the plan's time.
double promise_of(const Challenger& challenger, const Lineup& lineup) {
  const auto uses = std::ranges::count(lineup.steps, challenger.contest, &Lineup::Step::contest);
  const double ratio = ratio_of(challenger);
  return static_cast<double>(uses) * challenger.winners_milliseconds / (ratio * ratio * ratio);
}

class Referee {
 public:
  Referee(Device& device, const Lineup& lineup) : device_(device), lineup_(lineup), workspace_(device) {
    for (auto& end : ends_) end = device.create_event();
  }

  /// The plan with its winners, but for a challenger in place of one.
  std::unique_ptr<Recording> record(const Challenger& challenger = {}) {
    std::vector<const Kernel*> kernels;
    void* workspace = nullptr;
    for (const Lineup::Step& step : lineup_.steps) {
      const Candidate* runner =
          step.contest == challenger.contest ? challenger.candidate : step.contest->contenders().front();
      workspace = workspace_.reserve(*kernels.emplace_back(runner->kernel.get()));
    }
    return device_.record({[&](Stream stream) {
      for (size_t step = 0; step < kernels.size(); ++step)
        kernels[step]->run({lineup_.steps[step].slots, lineup_.symbols, workspace, stream, runs_backwards(step)});
    }});
  }

  /// The two take turns, so that a drifting clock favours neither, and the challenger must win every pair.
  bool wins_round(Recording& challenger, Recording& holder) {
    device_.execute([&](Stream stream) {
      for (size_t run = 0; run < ends_.size(); ++run) {
        (run % 2 == 0 ? challenger : holder).replay(stream);
        ends_[run]->record(stream);
      }
    });
    const auto time_of = [&](size_t run) { return ends_[run]->milliseconds_since(*ends_[run - 1]); };
    for (size_t run = 2; run < ends_.size(); run += 2)
      if (time_of(run) >= time_of(run - 1)) return false;
    return true;
  }

 private:
  Device& device_;
  const Lineup& lineup_;
  Workspace workspace_;
  std::array<std::unique_ptr<Event>, 1 + 2 * kPairsInRound> ends_;  ///< The first run only warms up.
};

}  // namespace

void rematch(Device& device, const Lineup& lineup, std::vector<Challenger> challengers,
             std::chrono::duration<double> budget, const Log& log) {
  const auto is_plugin = [](const Lineup::Step& step) { return step.contest->group().as<ir::ExternCall>() != nullptr; };
  std::erase_if(challengers, [](const Challenger& challenger) { return ratio_of(challenger) > kWorstRatio; });
  if (challengers.empty() || budget <= budget.zero() || std::ranges::any_of(lineup.steps, is_plugin)) return;
  std::ranges::stable_sort(challengers, std::greater(), [&](const Challenger& x) { return promise_of(x, lineup); });

  const auto deadline = Clock::now() + budget;
  Referee referee(device, lineup);
  std::unique_ptr<Recording> holder = referee.record();
  if (!holder) return;
  const auto start = Clock::now();
  device.execute([&](Stream stream) { holder->replay(stream); });
  const auto round = (1 + 2 * kPairsInRound) * (Clock::now() - start);

  for (const Challenger& challenger : challengers) {
    if (Clock::now() + round > deadline) break;
    challenger.contest->try_out(*challenger.candidate, [&](const Kernel& /*kernel*/) {
      std::unique_ptr<Recording> changed = referee.record(challenger);
      // Noise alone would win one round in eight.
      for (int rounds = 0; rounds < 2; ++rounds)
        if (!referee.wins_round(*changed, *holder)) return;
      holder = std::move(changed);
      challenger.contest->close(*challenger.candidate);
      log(Severity::verbose, "Chose {} instead, as the whole plan is faster with it, for {}",
          challenger.candidate->tactic->name(), challenger.contest->description());
    });
  }
}

}  // namespace stoker::plan
