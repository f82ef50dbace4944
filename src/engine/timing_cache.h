#pragma once

#include <mutex>

#include "base/log.h"
#include "engine/file/contents.h"
#include "plan/planner.h"

namespace stoker::engine {

/// What builds have found, for later ones to start from. Safe to use from several threads.
class TimingCache {
 public:
  /// Bytes that are not a sound timing cache leave it empty, with a warning.
  TimingCache(std::span<const std::byte> file, const Log& log);

  Bytes serialize() const;
  /// Where both have an answer, this one's stays.
  void add(const TimingCache& other);
  void clear();

  /// Gives `answers` all that was found on such a device with such settings.
  void recall(const plan::Device& device, const plan::Settings& settings, plan::Answers& answers) const;
  void remember(const plan::Device& device, const plan::Settings& settings, const plan::Answers& answers,
                bool with_binaries);

 private:
  file::Findings copy() const;

  mutable std::mutex mutex_;
  file::Findings findings_;
};

}  // namespace stoker::engine
