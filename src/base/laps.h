#pragma once

#include <chrono>
#include <string_view>
#include <utility>

#include "base/log.h"

namespace stoker {

/// Gives the verbose log the time of each phase of a long task.
class Laps {
 public:
  explicit Laps(const Log& log) : log_(log) {}

  /// The phase began where the last one ended.
  void end(std::string_view phase) {
    const Clock::time_point now = Clock::now();
    log_(Severity::verbose, "Spent {:7.3f} s {}",
         std::chrono::duration<double>(now - std::exchange(start_, now)).count(), phase);
  }

 private:
  using Clock = std::chrono::steady_clock;

  const Log& log_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace stoker
