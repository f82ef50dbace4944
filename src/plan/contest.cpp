#include "plan/contest.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <unordered_set>

#include "base/error.h"
#include "base/os.h"
#include "plan/describe.h"
#include "plan/externs.h"

namespace stoker::plan {
namespace {

/// GPUs of one architecture share answers: what won on one is a better guess for another than the heuristic's.
std::vector<Hash> keys_of(const ir::Group& group, const ir::Target& target,
                          std::span<const std::vector<int64_t>> rungs) {
  const std::string work = ir::to_string(group) + target.name();
  const std::map<int, ir::Bounds> symbols = symbols_of(group);
  std::vector<Hash> keys;
  for (const std::vector<int64_t>& rung : rungs) {
    std::string text = work;
    for (const auto& [id, bounds] : symbols)
      text += fmt::format(" s{}={}:{}:{}", id, bounds.low, rung[id], bounds.high);
    keys.push_back(hash_of(text));
  }
  return keys;
}

/// Greater for a kind of Group whose kernels take longer to compile.
int slowness_to_compile(const ir::Group& group) {
  if (group.as<ir::RowSort>() || group.as<ir::RowSuppression>()) return 3;
  if (group.as<ir::FusedAttention>()) return 2;
  return group.as<ir::Product>() ? 1 : 0;
}

}  // namespace

Contest::Contest(const Entry& entry, Candidates candidates, const Settings& settings)
    : group_(entry.group),
      symbols_(entry.symbols),
      settings_(settings),
      key_(entry.key),
      open_(entry.timed),
      candidates_(std::move(candidates)) {
  const auto answered =
      std::ranges::find(candidates_, entry.answer, [](const auto& candidate) { return candidate->tactic->name(); });
  answered_ = answered != candidates_.end();
  if (answered_) close(**answered);
}

std::string Contest::description() const {
  return fmt::format("{} [{}] {}", kind_of(group_), sizes_of(group_, symbols_), name_of(group_));
}

std::vector<Candidate*> Contest::rivals() const {
  std::vector<Candidate*> rivals;
  for (const auto& candidate : candidates_)
    if (candidate->failure.empty() && !candidate->tactic->last_resort()) rivals.push_back(candidate.get());
  return rivals;
}

std::vector<Candidate*> Contest::contenders() const {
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

const std::shared_ptr<Candidate>& Contest::settle(const std::function<bool(Candidate&)>& test) {
  open_ = false;
  std::string failures;
  for (const auto& candidate : candidates_) {
    if (test(*candidate)) return candidate;
    failures += "\n  " + candidate->failure;
  }
  fail("no tactic can run {}{}", description(), failures);
}

const std::shared_ptr<Candidate>& Contest::settle_on(const Device& device) {
  return settle([&](Candidate& candidate) { return device.present() ? load(candidate) : compile(candidate); });
}

void Contest::close(const Candidate& winner) {
  open_ = false;
  std::ranges::stable_partition(candidates_, [&](const auto& candidate) { return candidate.get() == &winner; });
  for (const auto& loser : std::span(candidates_).subspan(1)) loser->kernel.reset();
}

Contests::Contests(Device& device, std::span<const Job> jobs, const Settings& settings,
                   const Memo<std::string>& choices, Binaries& binaries, bool timed)
    : device_(device), settings_(settings), choices_(choices), binaries_(binaries) {
  for (const Job& job : jobs)
    for (const ir::Group& group : job.program->steps) enter(group, job.rungs(), timed && job.rehearsed);
  for (const Job& job : jobs)
    for (const ir::Group& group : job.program->setup) enter(group, {&job.typical_symbols, 1}, /*timed=*/false);
}

void Contests::enter(const ir::Group& group, std::span<const std::vector<int64_t>> rungs, bool timed) {
  const std::vector<Hash> keys = keys_of(group, device_.target(), rungs);
  std::vector<Contest::Entry> entries;
  for (size_t rung = 0; rung < rungs.size(); ++rung)
    if (by_key_.try_emplace(keys[rung]).second)
      entries.push_back({group, rungs[rung], keys[rung], choices_.find(keys[rung]), timed});
  if (!entries.empty()) {
    std::vector<Candidates> fields = pool_candidates(offers_for(entries), binaries_);
    for (size_t k = 0; k < entries.size(); ++k)
      by_key_[entries[k].key] = &contests_.emplace_back(entries[k], std::move(fields[k]), settings_);
  }
  std::vector<Contest*>& contests = by_group_[&group] = {};
  for (const Hash& key : keys) contests.push_back(by_key_[key]);
}

std::vector<Tactics> Contests::offers_for(std::span<const Contest::Entry> entries) const {
  std::vector<Tactics> offers(entries.size());
  os::parallel_for(std::ssize(entries), [&](int64_t k) {
    const ir::Group& group = entries[k].group;
    TacticRequest request = settings_.request;
    request.typical_symbols = entries[k].symbols;
    offers[k] = group.as<ir::ExternCall>() ? extern_tactics(device_, group) : device_.tactics(group, request);
  });
  return offers;
}

void Contests::compile() {
  std::vector<std::pair<Contest*, Candidate*>> work;
  std::unordered_set<const Candidate*> listed;
  for (Contest& contest : contests_)
    for (Candidate* candidate : contest.contenders())
      if (listed.insert(candidate).second) work.emplace_back(&contest, candidate);
  // The slowest go first, so that no core is left with one at the end.
  std::ranges::stable_sort(work, std::greater(),
                           [](const auto& item) { return slowness_to_compile(item.first->group()); });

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
