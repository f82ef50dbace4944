#pragma once

#include <chrono>
#include <deque>
#include <string>
#include <vector>

#include "flags/options.h"
#include "running/session.h"

namespace command {

class Stopwatch {
 public:
  double milliseconds() const { return std::chrono::duration<double, std::milli>(Clock::now() - start_).count(); }
  double seconds() const { return milliseconds() / 1000; }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// In milliseconds since the warm-up began.
struct Interval {
  double start = 0;
  double length = 0;

  double end() const { return start + length; }
};

struct RunTimes {
  Interval enqueue, upload, compute, download;

  double latency() const { return upload.length + compute.length + download.length; }
};

struct StepTimes {
  std::string name;
  std::vector<double> milliseconds;  ///< One for each run.
};

/// How many sets of device buffers `time_runs` needs.
int buffer_sets(const TimingOptions& options);

/// Warms up, and times at least one run of each session, on a stream each. The outputs are then on the host.
std::vector<RunTimes> time_runs(std::deque<Session>& sessions, const TimingOptions& options);

/// Times each step of the engine, in runs of their own.
std::vector<StepTimes> profile_steps(Session& session);

}  // namespace command
