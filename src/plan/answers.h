#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/bytes.h"
#include "base/error.h"
#include "base/hash.h"

namespace stoker::plan {

/// Results of slow work, keyed by content. Safe to use from several threads.
template <class Answer>
class Memo {
 public:
  Memo() = default;
  /// Reads and writes through to `shared`, so that its own entries are just those that were used.
  explicit Memo(Memo* shared) : shared_(shared) {}

  std::optional<Answer> find(const Hash& key) const {
    const std::lock_guard lock(mutex_);
    if (const auto found = entries_.find(key); found != entries_.end()) return found->second;
    std::optional<Answer> answer = shared_ ? shared_->find(key) : std::nullopt;
    if (answer) entries_.emplace(key, *answer);
    missed_ = missed_ || !answer;
    STOKER_CHECK(answer || !sealed_, "it would have to be compiled");
    return answer;
  }
  void insert(const Hash& key, Answer answer) {
    if (shared_) shared_->insert(key, answer);
    const std::lock_guard lock(mutex_);
    entries_.insert_or_assign(key, std::move(answer));
  }
  std::map<Hash, Answer> entries() const {
    const std::lock_guard lock(mutex_);
    return entries_;
  }
  void clear() {
    const std::lock_guard lock(mutex_);
    entries_.clear();
  }

  /// From now on `find` throws where it has no answer, so that the slow work is never done.
  void seal() { sealed_ = true; }
  bool has_missed() const { return missed_; }

 private:
  Memo* shared_ = nullptr;
  bool sealed_ = false;
  mutable bool missed_ = false;
  mutable std::mutex mutex_;
  mutable std::map<Hash, Answer> entries_;
};

/// Compiled kernels, and whatever else a tactic wants kept in the engine file.
using Binaries = Memo<Bytes>;

/// The disposable part of an engine. Whatever is missing falls back to a heuristic, or is compiled again.
struct Answers {
  Memo<std::string> choices;  ///< The winning tactic's name, by Group.
  Binaries binaries;
};

}  // namespace stoker::plan
