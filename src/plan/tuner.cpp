#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/laps.h"
#include "plan/contest.h"
#include "plan/externs.h"
#include "plan/planner.h"
#include "plan/sample_data.h"
#include "plan/sizes.h"
#include "plan/weights.h"
#include "plan/workspace.h"

namespace stoker::plan {
namespace {

/// The inputs or the outputs of a trial run.
struct Tensors {
  std::vector<Memory> memory;
  std::vector<void*> addresses;

  Tensors(Device& device, std::span<const ir::TensorType> types, std::span<const int64_t> symbols, bool filled) {
    for (const ir::TensorType& type : types) {
      const int64_t count = element_count(evaluate_all(type.shape, symbols));
      const size_t bytes = count * size_of(type.dtype);
      addresses.push_back(memory.emplace_back(device.allocate(bytes)).get());
      if (filled && bytes != 0) device.upload(addresses.back(), sample_data(type.dtype, count).data(), bytes);
    }
  }
};

/// Runs programs step by step on random inputs, so that each tactic is tried on the data and at the addresses that it
/// will meet in use.
class Rehearsal {
 public:
  Rehearsal(Device& device, const Settings& settings, Contests& contests)
      : device_(device),
        settings_(settings),
        contests_(contests),
        workspace_(device),
        total_(static_cast<int>(std::ranges::count_if(contests.all(), &Contest::is_open))) {}

  void run(std::span<const Job> jobs) {
    report(settings_.progress, kPhase, 0, total_);
    std::vector<std::vector<Memory>> weights = prepare_weights(device_, jobs, contests_);
    for (size_t job = 0; job < jobs.size(); ++job)
      if (jobs[job].rehearsed) walk(jobs[job], std::move(weights[job]));
  }

 private:
  static constexpr const char* kPhase = "Timing tactics";

  void walk(const Job& job, std::vector<Memory> weights) {
    const ir::Program& program = *job.program;
    const BufferMap buffers(job.program, std::move(weights), lay_out(buffer_lifetimes(program)));
    const Memory arena = device_.allocate(buffers.layout().bytes);
    const Tensors inputs(device_, program.inputs, job.typical_symbols, /*filled=*/true);
    const Tensors outputs(device_, program.outputs, job.typical_symbols, /*filled=*/false);
    const Bindings bindings{inputs.addresses, outputs.addresses, job.typical_symbols, arena.get()};

    for (const ir::Group& group : program.steps) {
      const std::vector<void*> slots = buffers.addresses(group, bindings);
      const Arguments arguments{slots, job.typical_symbols};
      Contest& contest = contests_.of(group);
      if (contest.is_open()) race(contest, group, arguments);
      const auto run = [&](const Kernel& kernel) { device_.execute(work_of(kernel, arguments)); };
      contest.settle([&](Contest::Candidate& candidate) { return contest.try_out(candidate, run); });
    }
  }

  void race(Contest& contest, const ir::Group& group, const Arguments& arguments) {
    const Contest::Candidate* winner = nullptr;
    double best = INFINITY;
    const std::string description = contest.description();
    for (Contest::Candidate* candidate : contest.contenders()) {
      double milliseconds = 0;
      const auto time = [&](const Kernel& kernel) {
        const Device::Work work = work_of(kernel, arguments);
        if (group.as<ir::ExternCall>()) device_.execute(work);  // its first run sets it up
        milliseconds = time_of(device_, group, work);
      };
      if (!contest.try_out(*candidate, time)) continue;
      settings_.log(Severity::verbose, "Timed {:9.2f} us {} for {}", milliseconds * 1e3, candidate->tactic->name(),
                    description);
      if (milliseconds < best) std::tie(best, winner) = std::pair(milliseconds, candidate);
    }
    if (winner) {
      contest.close(*winner);
      settings_.log(Severity::verbose, "Chose {:9.2f} us {} for {}", best * 1e3, winner->tactic->name(), description);
    }
    report(settings_.progress, kPhase, ++done_, total_);
  }

  Device::Work work_of(const Kernel& kernel, Arguments arguments) {
    arguments.workspace = workspace_.reserve(kernel);
    workspace_.trim();
    return [&kernel, arguments](Stream stream) mutable {
      arguments.stream = stream;
      kernel.run(arguments);
    };
  }

  Device& device_;
  const Settings& settings_;
  Contests& contests_;
  Workspace workspace_;
  int total_;
  int done_ = 0;
};

}  // namespace

void tune(Device& device, std::span<const Job> jobs, const Settings& settings, Answers& answers) {
  Laps laps(settings.log);
  Binaries tried;  // the losers' binaries stay here
  for (const auto& [key, binary] : answers.binaries.entries()) tried.insert(key, binary);
  Contests contests(device, jobs, settings, answers.choices, tried, device.present() && settings.request.effort > 0);
  for (const Contest& contest : contests.all())
    STOKER_CHECK(settings.may_time || !contest.is_open(), "the timing cache has no answer for {}",
                 contest.description());
  laps.end("listing tactics");
  contests.compile();
  laps.end("compiling kernels");
  // Even with nothing to time, a favourite that fails when it runs must give way to the next.
  if (device.present() && std::ranges::any_of(contests.all(), &Contest::is_untried))
    Rehearsal(device, settings, contests).run(jobs);
  laps.end("trying tactics");

  answers.choices.clear();
  answers.binaries.clear();
  for (Contest& contest : contests.all()) {
    const auto& winner = contest.settle_on(device);
    answers.choices.insert(contest.key(), winner->tactic->name());
    for (const auto& [key, binary] : winner->binaries.entries()) answers.binaries.insert(key, binary);
  }
}

}  // namespace stoker::plan
