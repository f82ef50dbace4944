#include "running/timing.h"

#include <algorithm>
#include <deque>
#include <optional>

namespace command {
namespace {

using stoker::IDevice;
using stoker::IEvent;
using stoker::IStream;

/// Few are needed, as a profiled run repeats each step until its time is steady.
constexpr int kProfiledRuns = 3;

/// Runs are issued this far ahead of the one that the host waits for, so that the GPU does not wait for the host.
int runs_in_flight(const TimingOptions& options) { return options.no_data_transfers ? 4 : 2; }

/// Two events around some work.
class Bracket {
 public:
  Bracket(IDevice& device, bool blocking)
      : start_(owned(device.createEvent())), end_(owned(device.createEvent(blocking))) {}

  template <class Work>
  void enclose(IStream& stream, Work work) {
    checked(stream.record(*start_));
    work();
    checked(stream.record(*end_));
  }
  const IEvent& end() const { return *end_; }

  /// Waits for the work. The length is asked of the device, as a difference of distant times would be coarser.
  Interval wait(const IEvent& origin) const {
    checked(end_->synchronize());
    return {start_->getMillisecondsSince(origin), end_->getMillisecondsSince(*start_)};
  }

 private:
  std::unique_ptr<IEvent> start_, end_;
};

/// What one run in flight needs. All runs compute on one stream, in turn; each copies on a stream of its own.
struct Lane {
  Lane(IDevice& device, int set, bool blocking)
      : set(set),
        copies(owned(device.createStream())),
        upload(device, blocking),
        compute(device, blocking),
        download(device, blocking) {}

  int set;
  std::unique_ptr<IStream> copies;
  Bracket upload, compute, download;
  std::optional<Interval> enqueue;  ///< Of the run in flight.
  bool is_timed = false;
};

/// Where times are counted from, on the device and on the host.
struct Origin {
  explicit Origin(IDevice& device) : event(owned(device.createEvent())) {}

  void set(IStream& stream) {
    checked(stream.record(*event) && stream.synchronize());
    clock = {};
  }

  std::unique_ptr<IEvent> event;
  Stopwatch clock;
};

class Pipeline {
 public:
  Pipeline(Session& session, const TimingOptions& options, Origin& origin)
      : session_(session),
        transfers_(!options.no_data_transfers),
        stream_(owned(session.device().createStream())),
        origin_(origin) {
    stoker::setGraphReplay(session.context(), options.cuda_graph);
    for (int lane = 0; lane < runs_in_flight(options); ++lane)
      lanes_.emplace_back(session.device(), lane, !options.spin_wait);
    if (!transfers_) {
      session_.bind(0);
      session_.upload(0, *stream_);
    }
    origin.set(*stream_);
  }

  void issue(bool is_timed) {
    Lane& lane = next_lane();
    lane.is_timed = is_timed;
    if (transfers_) {
      session_.bind(lane.set);
      lane.upload.enclose(*lane.copies, [&] { session_.upload(lane.set, *lane.copies); });
      checked(stream_->waitFor(lane.upload.end()));
    }
    lane.compute.enclose(*stream_, [&] {
      const double start = origin_.clock.milliseconds();
      checked(session_.context().enqueueV3(stream_->get()));
      lane.enqueue = {start, origin_.clock.milliseconds() - start};
    });
    if (transfers_) {
      checked(lane.copies->waitFor(lane.compute.end()));
      lane.download.enclose(*lane.copies, [&] { session_.download(lane.set, *lane.copies); });
    }
  }

  std::vector<RunTimes> finish() {
    for (size_t left = lanes_.size(); left > 0; --left) next_lane();
    if (!transfers_) session_.download(0, *stream_);
    checked(stream_->synchronize());
    return std::move(times_);
  }

 private:
  /// The lane of the oldest run, once that has ended.
  Lane& next_lane() {
    Lane& lane = lanes_[turn_++ % lanes_.size()];
    if (!lane.enqueue) return lane;
    const Interval compute = lane.compute.wait(*origin_.event);
    const RunTimes times{*std::exchange(lane.enqueue, std::nullopt),
                         transfers_ ? lane.upload.wait(*origin_.event) : Interval{compute.start}, compute,
                         transfers_ ? lane.download.wait(*origin_.event) : Interval{compute.end()}};
    if (lane.is_timed) times_.push_back(times);
    return lane;
  }

  Session& session_;
  bool transfers_;
  std::unique_ptr<IStream> stream_;
  const Origin& origin_;
  std::deque<Lane> lanes_;
  size_t turn_ = 0;
  std::vector<RunTimes> times_;
};

/// Steps are told apart by their place in the run, as two may have one name.
struct StepCollector final : nvinfer1::IProfiler {
  void reportLayerTime(const char* name, float milliseconds) noexcept override {
    if (next == steps.size()) steps.push_back({name});
    steps[next++].milliseconds.push_back(milliseconds);
  }

  std::vector<StepTimes> steps;
  size_t next = 0;
};

}  // namespace

int buffer_sets(const TimingOptions& options) { return options.no_data_transfers ? 1 : runs_in_flight(options); }

std::vector<RunTimes> time_runs(std::deque<Session>& sessions, const TimingOptions& options) {
  Origin origin(sessions.front().device());
  std::deque<Pipeline> pipelines;
  for (Session& session : sessions) pipelines.emplace_back(session, options, origin);
  const auto issue = [&](bool is_timed) {
    for (Pipeline& pipeline : pipelines) pipeline.issue(is_timed);
  };
  while (origin.clock.milliseconds() < options.warm_up_ms) issue(false);
  const Stopwatch timed;
  for (int64_t run = 0; run < std::max(options.iterations, 1) || timed.seconds() < options.duration_s; ++run)
    issue(true);

  std::vector<RunTimes> runs;
  for (Pipeline& pipeline : pipelines) std::ranges::copy(pipeline.finish(), std::back_inserter(runs));
  std::ranges::stable_sort(runs, {}, [](const RunTimes& run) { return run.upload.start; });
  return runs;
}

std::vector<StepTimes> profile_steps(Session& session) {
  const auto stream = owned(session.device().createStream());
  StepCollector collector;
  session.bind(0);
  session.context().setProfiler(&collector);
  for (int run = 0; run < kProfiledRuns; ++run) {
    collector.next = 0;
    checked(session.context().enqueueV3(stream->get()));
  }
  session.context().setProfiler(nullptr);
  return std::move(collector.steps);
}

}  // namespace command
