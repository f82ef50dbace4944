#include "base/laps.h"
#include "plan/contest.h"
#include "plan/planner.h"
#include "plan/weights.h"

namespace stoker::plan {

std::vector<Plan> load(Device& device, std::span<const Job> jobs, const Settings& settings, Answers& answers) {
  Laps laps(settings.log);
  Contests contests(device, jobs, settings, answers.choices, answers.binaries, /*timed=*/false);
  laps.end("listing tactics");
  contests.compile();
  laps.end("loading kernels");
  std::vector<std::vector<Memory>> weights(jobs.size());
  if (device.present()) weights = prepare_weights(device, jobs, contests);
  laps.end("preparing weights");

  // A kernel may refer to its tactic, and to a Group of any of the programs.
  struct Owners {
    std::vector<Job> jobs;
    std::vector<std::shared_ptr<Contest::Candidate>> winners;
  };
  const auto owners = std::make_shared<Owners>(Owners{{jobs.begin(), jobs.end()}});

  std::vector<Plan> plans;
  for (size_t job = 0; job < jobs.size(); ++job) {
    std::vector<Plan::Step> steps;
    for (const ir::Group& group : jobs[job].program->steps) {
      const auto& winner = contests.of(group).settle_on(device);
      owners->winners.push_back(winner);
      steps.push_back({winner->tactic->name(), {owners, winner->kernel.get()}});
    }
    plans.emplace_back(jobs[job].program, std::move(weights[job]), std::move(steps), jobs[job].bounded);
  }
  return plans;
}

}  // namespace stoker::plan
