#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/bytes.h"
#include "base/hash.h"

namespace stoker::plan {

/// Results of slow work, keyed by content. Safe to use from several threads.
template <class Answer>
class Memo {
 public:
  std::optional<Answer> find(const Hash& key) const {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(key);
    return found == entries_.end() ? std::nullopt : std::optional(found->second);
  }
  void insert(const Hash& key, Answer answer) {
    const std::lock_guard lock(mutex_);
    entries_.insert_or_assign(key, std::move(answer));
  }
  std::map<Hash, Answer> entries() const {
    const std::lock_guard lock(mutex_);
    return entries_;
  }

 private:
  mutable std::mutex mutex_;
  std::map<Hash, Answer> entries_;
};

/// Compiled kernels, and whatever else a tactic wants kept in the engine file.
using Binaries = Memo<Bytes>;

/// The disposable part of an engine. Whatever is missing falls back to a heuristic, or is compiled again.
struct Answers {
  Memo<std::string> choices;  ///< The winning tactic's name, by Group.
  Binaries binaries;
};

}  // namespace stoker::plan
