#include "base/laps.h"
#include "plan/contest.h"
#include "plan/planner.h"
#include "plan/weights.h"

namespace stoker::plan {
namespace {

/// A kernel may refer to its tactic, and to a Group of any of the programs.
struct Owners {
  std::vector<Job> jobs;
  Candidates winners;
};

Plan::Step step_for(const ir::Group& group, const Job& job, const Contests& contests, const Device& device,
                    const std::shared_ptr<Owners>& owners) {
  Plan::Step step;
  const std::span rungs = job.rungs();
  if (rungs.size() > 1)
    for (const auto& [id, bounds] : symbols_of(group))
      if (rungs.front()[id] != rungs.back()[id]) step.sizing_symbols.push_back(id);
  for (size_t rung = 0; rung < rungs.size(); ++rung) {
    const std::shared_ptr<Candidate>& winner = contests.of(group, rung).settle_on(device);
    if (step.choices.empty() || winner != owners->winners.back()) {
      owners->winners.push_back(winner);
      step.choices.push_back({winner->tactic->name(), {owners, winner->kernel.get()}});
    }
    step.choices.back().largest_size = step.size_at(rungs[rung]);
  }
  return step;
}

}  // namespace

std::vector<Plan> load(Device& device, std::span<const Job> jobs, const Settings& settings, Answers& answers) {
  Laps laps(settings.log);
  Contests contests(device, jobs, settings, answers.choices, answers.binaries, /*timed=*/false);
  laps.end("listing tactics");
  contests.compile();
  laps.end("loading kernels");
  std::vector<std::vector<Memory>> weights(jobs.size());
  if (device.present()) weights = prepare_weights(device, jobs, contests);
  laps.end("preparing weights");

  const auto owners = std::make_shared<Owners>(Owners{{jobs.begin(), jobs.end()}});

  std::vector<Plan> plans;
  for (size_t job = 0; job < jobs.size(); ++job) {
    std::vector<Plan::Step> steps;
    for (const ir::Group& group : jobs[job].program->steps)
      steps.push_back(step_for(group, jobs[job], contests, device, owners));
    plans.emplace_back(jobs[job].program, std::move(weights[job]), std::move(steps), jobs[job].bounded);
  }
  return plans;
}

}  // namespace stoker::plan
