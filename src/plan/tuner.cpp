#include <algorithm>
#include <array>
#include <cmath>

#include "base/laps.h"
#include "plan/contest.h"
#include "plan/externs.h"
#include "plan/planner.h"
#include "plan/rematch.h"
#include "plan/sample_data.h"
#include "plan/sizes.h"
#include "plan/weights.h"
#include "plan/workspace.h"

namespace stoker::plan {
namespace {

using Symbols = std::span<const int64_t>;

/// The inputs or the outputs of trial runs, large enough for each rung.
struct Tensors {
  std::vector<Memory> memory;
  std::vector<void*> addresses;

  Tensors(Device& device, std::span<const ir::TensorType> types, std::span<const std::vector<int64_t>> rungs,
          bool filled) {
    for (const ir::TensorType& type : types) {
      int64_t count = 0;
      for (const Symbols symbols : rungs) count = std::max(count, element_count(evaluate_all(type.shape, symbols)));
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
      if (jobs[job].rehearsed) rehearse(jobs[job], std::move(weights[job]));
  }

 private:
  static constexpr const char* kPhase = "Timing tactics";
  static constexpr double kShortStepMilliseconds = 0.02;
  /// The time for a job's rematches, by effort.
  static constexpr std::array kRematchSeconds{0.0, 0.0, 0.0, 3.0, 6.0, 12.0};
  static constexpr size_t kMostBytesOfShortStep = 64 << 20;

  struct Launch {
    const Kernel* kernel = nullptr;
    std::vector<void*> slots;
  };

  void rehearse(const Job& job, std::vector<Memory> weights) {
    const ir::Program& program = *job.program;
    std::vector<Lifetime> lifetimes = buffer_lifetimes(program);
    // What a short step reads is kept a step longer, so that it can run again after the next.
    for (Lifetime& lifetime : lifetimes) lifetime.last += lifetime.bytes <= kMostBytesOfShortStep ? 1 : 0;
    const BufferMap buffers(job.program, std::move(weights), lay_out(lifetimes));
    const Memory arena = device_.allocate(buffers.layout().bytes);
    const Tensors inputs(device_, program.inputs, job.rungs(), /*filled=*/true);
    const Tensors outputs(device_, program.outputs, job.rungs(), /*filled=*/false);
    const std::chrono::duration<double> budget(kRematchSeconds.at(settings_.request.effort) / job.rungs().size());
    for (size_t rung = 0; rung < job.rungs().size(); ++rung) {
      const Lineup lineup = walk(buffers, {inputs.addresses, outputs.addresses, job.rungs()[rung], arena.get()}, rung);
      rematch(device_, lineup, std::exchange(losers_, {}), budget, settings_.log);
    }
  }

  Lineup walk(const BufferMap& buffers, const Bindings& bindings, size_t rung) {
    const Symbols symbols = bindings.symbols;
    Lineup lineup{.symbols = symbols};
    Launch previous;
    for (const ir::Group& group : buffers.program().steps) {
      const std::vector<void*> slots = buffers.addresses(group, bindings);
      Contest& contest = contests_.of(group, rung);
      lineup.steps.push_back({&contest, slots});
      // A plugin cannot always be timed in a chain with others.
      const bool is_plugin = group.as<ir::ExternCall>() != nullptr;
      if (contest.is_open()) race(contest, is_plugin ? Launch() : previous, slots, symbols);
      const auto run = [&](const Kernel& kernel) { device_.execute(work_of({{&kernel, slots}}, symbols)); };
      const auto& winner = contest.settle([&](Candidate& candidate) { return contest.try_out(candidate, run); });
      previous = is_plugin ? Launch() : Launch{winner->kernel.get(), slots};
    }
    return lineup;
  }

  /// How much of a kernel's start is hidden depends on the kernel before it. So where that one is short, each contender
  /// is timed behind it, and is charged with what it adds.
  void race(Contest& contest, const Launch& previous, const std::vector<void*>& slots, Symbols symbols) {
    const double before = previous.kernel ? device_.time(work_of({previous}, symbols)) : INFINITY;
    const auto cost_of = [&](const Launch& launch) {
      if (before <= kShortStepMilliseconds) return device_.time(work_of({previous, launch}, symbols)) - before;
      const Device::Work work = work_of({launch}, symbols);
      if (contest.group().as<ir::ExternCall>()) device_.execute(work);  // its first run sets it up
      return time_of(device_, contest.group(), work);
    };
    const Candidate* winner = nullptr;
    double best = INFINITY;
    std::vector<std::pair<Candidate*, double>> times;
    const std::string description = contest.description();
    for (Candidate* candidate : contest.contenders()) {
      double milliseconds = 0;
      const auto time = [&](const Kernel& kernel) { milliseconds = cost_of({&kernel, slots}); };
      if (!contest.try_out(*candidate, time)) continue;
      settings_.log(Severity::verbose, "Timed {:9.2f} us {} for {}", milliseconds * 1e3, candidate->tactic->name(),
                    description);
      times.emplace_back(candidate, milliseconds);
      if (milliseconds < best) std::tie(best, winner) = std::pair(milliseconds, candidate);
    }
    if (winner) {
      contest.close(*winner);
      settings_.log(Severity::verbose, "Chose {:9.2f} us {} for {}", best * 1e3, winner->tactic->name(), description);
    }
    for (const auto& [candidate, milliseconds] : times)
      if (candidate != winner) losers_.push_back({&contest, candidate, milliseconds, best});
    report(settings_.progress, kPhase, ++done_, total_);
  }

  Device::Work work_of(std::vector<Launch> launches, Symbols symbols) {
    void* workspace = nullptr;
    for (const Launch& launch : launches) workspace = workspace_.reserve(*launch.kernel);
    workspace_.trim();
    return [launches = std::move(launches), symbols, workspace](Stream stream) {
      for (const Launch& launch : launches) launch.kernel->run({launch.slots, symbols, workspace, stream});
    };
  }

  Device& device_;
  const Settings& settings_;
  Contests& contests_;
  Workspace workspace_;
  std::vector<Challenger> losers_;  ///< Of the walk in progress.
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
