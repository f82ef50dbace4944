#include "timing.h"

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
  explicit Bracket(IDevice& device) : start_(owned(device.createEvent())), end_(owned(device.createEvent())) {}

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
  Lane(IDevice& device, int set)
      : set(set), copies(owned(device.createStream())), upload(device), compute(device), download(device) {}

  int set;
  std::unique_ptr<IStream> copies;
  Bracket upload, compute, download;
  std::optional<Interval> enqueue;  ///< Of the run in flight.
  bool is_timed = false;
};

class Pipeline {
 public:
  Pipeline(Session& session, const TimingOptions& options)
      : session_(session),
        transfers_(!options.no_data_transfers),
        stream_(owned(session.device().createStream())),
        origin_(owned(session.device().createEvent())) {
    for (int lane = 0; lane < runs_in_flight(options); ++lane) lanes_.emplace_back(session.device(), lane);
    if (!transfers_) {
      session_.bind(0);
      session_.upload(0, *stream_);
    }
    checked(stream_->record(*origin_) && stream_->synchronize());
    clock_ = {};
  }

  const Stopwatch& clock() const { return clock_; }

  void issue(bool is_timed) {
    Lane& lane = next_lane();
    lane.is_timed = is_timed;
    if (transfers_) {
      session_.bind(lane.set);
      lane.upload.enclose(*lane.copies, [&] { session_.upload(lane.set, *lane.copies); });
      checked(stream_->waitFor(lane.upload.end()));
    }
    lane.compute.enclose(*stream_, [&] {
      const double start = clock_.milliseconds();
      checked(session_.context().enqueueV3(stream_->get()));
      lane.enqueue = {start, clock_.milliseconds() - start};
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
    const Interval compute = lane.compute.wait(*origin_);
    const RunTimes times{*std::exchange(lane.enqueue, std::nullopt),
                         transfers_ ? lane.upload.wait(*origin_) : Interval{compute.start}, compute,
                         transfers_ ? lane.download.wait(*origin_) : Interval{compute.end()}};
    if (lane.is_timed) times_.push_back(times);
    return lane;
  }

  Session& session_;
  bool transfers_;
  std::unique_ptr<IStream> stream_;
  std::unique_ptr<IEvent> origin_;
  Stopwatch clock_;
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

std::vector<RunTimes> time_runs(Session& session, const TimingOptions& options) {
  stoker::setGraphReplay(session.context(), options.cuda_graph);
  Pipeline pipeline(session, options);
  while (pipeline.clock().milliseconds() < options.warm_up_ms) pipeline.issue(false);
  const Stopwatch timed;
  for (int64_t run = 0; run < std::max(options.iterations, 1) || timed.seconds() < options.duration_s; ++run)
    pipeline.issue(true);
  return pipeline.finish();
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
