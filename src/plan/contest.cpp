#include "plan/contest.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "base/os.h"
#include "plan/describe.h"
#include "plan/externs.h"

namespace stoker::plan {
namespace {

/// GPUs of one architecture share answers: what won on one is a better guess for another than the heuristic's.
Hash key_of(const ir::Group& group, const ir::Target& target, std::span<const int64_t> typical_symbols) {
  std::string text = ir::to_string(group) + target.name();
  for (const auto& [id, bounds] : symbols_of(group))
    text += fmt::format(" s{}={}:{}:{}", id, bounds.low, typical_symbols[id], bounds.high);
  return hash_of(text);
}

}  // namespace

Contest::Contest(const Entry& entry, Device& device, const Settings& settings, Binaries& binaries)
    : job_(entry.job), group_(entry.group), settings_(settings), key_(entry.key), open_(entry.timed) {
  TacticRequest request = settings.request;
  request.typical_symbols = job_.typical_symbols;
  for (auto& tactic : group_.as<ir::ExternCall>() ? extern_tactics(device, group_) : device.tactics(group_, request))
    candidates_.push_back(std::make_shared<Candidate>(std::move(tactic), binaries));
  std::ranges::stable_partition(candidates_, [](const auto& candidate) { return !candidate->tactic->last_resort(); });
  const auto answered =
      std::ranges::find(candidates_, entry.answer, [](const auto& candidate) { return candidate->tactic->name(); });
  answered_ = answered != candidates_.end();
  if (answered_) close(**answered);
}

std::string Contest::description() const {
  return fmt::format("{} [{}] {}", kind_of(group_), sizes_of(group_, job_.typical_symbols), name_of(group_));
}

std::vector<Contest::Candidate*> Contest::rivals() const {
  std::vector<Candidate*> rivals;
  for (const auto& candidate : candidates_)
    if (candidate->failure.empty() && !candidate->tactic->last_resort()) rivals.push_back(candidate.get());
  return rivals;
}

std::vector<Contest::Candidate*> Contest::contenders() const {
  if (is_open()) return rivals();
  for (const auto& candidate : candidates_)
    if (candidate->failure.empty()) return {candidate.get()};
  return {};
}

bool Contest::attempt(Candidate& candidate, const std::function<void()>& action) {
  if (!candidate.failure.empty()) return false;
  try {
    action();
    return true;
  } catch (const std::exception& error) {
    candidate.kernel.reset();
    candidate.failure = fmt::format("{}: {}", candidate.tactic->name(), error.what());
    static std::mutex logging;  // compiles fail on several threads, and a log need not be thread-safe
    const std::lock_guard lock(logging);
    const bool routine = dynamic_cast<const Declined*>(&error) != nullptr;
    settings_.log(routine ? Severity::verbose : Severity::info, "Dropped a tactic of {}: {}", description(),
                  candidate.failure);
    return false;
  }
}

bool Contest::compile(Candidate& candidate) {
  return attempt(candidate, [&] {
    if (!std::exchange(candidate.compiled, true)) candidate.tactic->compile(candidate.binaries);
  });
}

bool Contest::load(Candidate& candidate) {
  return compile(candidate) && attempt(candidate, [&] {
           if (!candidate.kernel) candidate.kernel = candidate.tactic->load(candidate.binaries);
           const size_t bytes = candidate.kernel->workspace_bytes();
           STOKER_CHECK(bytes <= settings_.workspace_limit.value_or(bytes),
                        "it needs {} bytes of workspace, and the limit is {}", bytes, *settings_.workspace_limit);
         });
}

bool Contest::try_out(Candidate& candidate, const Trial& trial) {
  return load(candidate) && attempt(candidate, [&] { trial(*candidate.kernel); });
}

const std::shared_ptr<Contest::Candidate>& Contest::settle(const std::function<bool(Candidate&)>& test) {
  open_ = false;
  std::string failures;
  for (const auto& candidate : candidates_) {
    if (test(*candidate)) return candidate;
    failures += "\n  " + candidate->failure;
  }
  fail("no tactic can run {}{}", description(), failures);
}

const std::shared_ptr<Contest::Candidate>& Contest::settle_on(const Device& device) {
  return settle([&](Candidate& candidate) { return device.present() ? load(candidate) : compile(candidate); });
}

void Contest::close(const Candidate& winner) {
  open_ = false;
  std::ranges::stable_partition(candidates_, [&](const auto& candidate) { return candidate.get() == &winner; });
  for (const auto& loser : std::span(candidates_).subspan(1)) loser->kernel.reset();
}

Contests::Contests(Device& device, std::span<const Job> jobs, const Settings& settings,
                   const Memo<std::string>& choices, Binaries& binaries, bool timed)
    : settings_(settings) {
  std::unordered_map<Hash, Contest*> distinct;
  const auto enter = [&](const Job& job, const ir::Group& group, bool is_step) {
    const Hash key = key_of(group, device.target(), job.typical_symbols);
    Contest*& contest = distinct[key];
    if (!contest)
      contest =
          &contests_.emplace_back(Contest::Entry{job, group, key, choices.find(key), timed && is_step && job.rehearsed},
                                  device, settings, binaries);
    by_group_[&group] = contest;
  };
  for (const Job& job : jobs)
    for (const ir::Group& group : job.program->steps) enter(job, group, true);
  for (const Job& job : jobs)
    for (const ir::Group& group : job.program->setup) enter(job, group, false);
}

void Contests::compile() {
  std::vector<std::pair<Contest*, Contest::Candidate*>> work;
  for (Contest& contest : contests_)
    for (Contest::Candidate* candidate : contest.contenders()) work.emplace_back(&contest, candidate);
  // The slowest go first, so that no core is left with one at the end: sorts, attention, products, and then the rest.
  std::ranges::stable_sort(work, std::greater(), [](const auto& item) { return item.first->group().call.index(); });

  const std::string phase = "Compiling kernels";
  const int total = static_cast<int>(work.size());
  report(settings_.progress, phase, 0, total);
  std::atomic<bool> stopped = false;
  std::atomic<int> done = 0;
  // Only the caller's thread reports, since a monitor may keep its state there, as Python keeps an exception.
  const std::thread::id caller = std::this_thread::get_id();
  int reported = 0;
  const auto catch_up = [&] {
    while (reported < done) report(settings_.progress, phase, ++reported, total);
  };
  os::parallel_for(total, [&](int64_t item) {
    if (stopped) return;
    work[item].first->compile(*work[item].second);
    ++done;
    try {
      if (std::this_thread::get_id() == caller) catch_up();
    } catch (...) {
      stopped = true;
      throw;
    }
  });
  catch_up();
}

}  // namespace stoker::plan
