#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "plan/candidates.h"
#include "plan/planner.h"

namespace stoker::plan {

/// The tactics that compete for one distinct Group at one size. One that fails is dropped, with a log line, for the
/// next.
class Contest {
 public:
  using Trial = std::function<void(const Kernel&)>;

  /// Without an answer, and if `timed`, the contest is open: the fastest candidate is yet to be found.
  struct Entry {
    const ir::Group& group;
    std::span<const int64_t> symbols;
    Hash key;
    std::optional<std::string> answer;
    bool timed = false;
  };

  Contest(const Entry& entry, Candidates candidates, const Settings& settings);

  const Hash& key() const { return key_; }
  const ir::Group& group() const { return group_; }
  /// The kind, sizes and origins of the Group.
  std::string description() const;
  /// Whether it has several candidates, and no answer from an earlier build says which of them works.
  bool is_untried() const { return candidates_.size() > 1 && !answered_; }
  bool is_open() const { return open_ && rivals().size() > 1; }
  /// All rivals if the contest is open; otherwise the leader.
  std::vector<Candidate*> contenders() const;

  // These return false if the candidate is dropped. Each includes the ones above it.
  /// Several candidates may compile at once.
  bool compile(Candidate& candidate);
  bool load(Candidate& candidate);
  bool try_out(Candidate& candidate, const Trial& trial);

  /// The first candidate that passes the test, which closes the contest. Throws if none does.
  const std::shared_ptr<Candidate>& settle(const std::function<bool(Candidate&)>& test);
  /// The first candidate that loads or, on a device that is absent, compiles.
  const std::shared_ptr<Candidate>& settle_on(const Device& device);
  /// Puts the winner first.
  void close(const Candidate& winner);

 private:
  /// The candidates that are left, but for last resorts.
  std::vector<Candidate*> rivals() const;
  bool attempt(Candidate& candidate, const std::function<void()>& action);

  const ir::Group& group_;
  std::span<const int64_t> symbols_;
  const Settings& settings_;
  Hash key_;
  bool open_;
  bool answered_ = false;
  Candidates candidates_;  ///< Best first.
};

/// The contests of some jobs. Groups that do the same work share one.
class Contests {
 public:
  /// Steps that `choices` does not answer are to be timed if `timed`. Setup never is: it runs once.
  Contests(Device& device, std::span<const Job> jobs, const Settings& settings, const Memo<std::string>& choices,
           Binaries& binaries, bool timed);

  /// The contest of a step at one of its job's rungs, or that of a Group of setup.
  Contest& of(const ir::Group& group, size_t rung = 0) const { return *by_group_.at(&group)[rung]; }
  std::deque<Contest>& all() { return contests_; }
  /// Compiles every contender, on all cores.
  void compile();

 private:
  void enter(const ir::Group& group, std::span<const std::vector<int64_t>> rungs, bool timed);
  std::vector<Tactics> offers_for(std::span<const Contest::Entry> entries) const;

  Device& device_;
  const Settings& settings_;
  const Memo<std::string>& choices_;
  Binaries& binaries_;
  std::deque<Contest> contests_;
  std::unordered_map<Hash, Contest*> by_key_;
  std::unordered_map<const ir::Group*, std::vector<Contest*>> by_group_;
};

}  // namespace stoker::plan
