#include "cuda/runtime/streams.h"

#include <algorithm>
#include <vector>

#include "cuda/runtime/graphs.h"

namespace stoker::cuda {
namespace {

using Work = plan::Device::Work;

class GpuEvent final : public plan::Event {
 public:
  explicit GpuEvent(Context context, cu::EventFlag wait = cu::kSpinning)
      : context_(context), event_(context.own(driver().cuEventDestroy_v2, driver().cuEventCreate, wait)) {}

  void record(plan::Stream stream) override {
    const Context::Scope scope(context_);
    driver().cuEventRecord(event_.get(), stream);
  }
  void synchronize() const override {
    const Context::Scope scope(context_);
    const RelaxedCapture relaxed;
    driver().cuEventSynchronize(event_.get());
  }
  void hold(plan::Stream stream) const override {
    const Context::Scope scope(context_);
    driver().cuStreamWaitEvent(stream, event_.get(), 0);
  }
  double milliseconds_since(const Event& start) const override {
    const Context::Scope scope(context_);
    float milliseconds = 0;
    driver().cuEventElapsedTime(&milliseconds, dynamic_cast<const GpuEvent&>(start).event_.get(), event_.get());
    return milliseconds;
  }

 private:
  Context context_;
  Handle event_;
};

/// The median time of `runs` runs. One more goes first: it warms the caches, and lets the host get ahead of the GPU.
double median_time(Context context, plan::Stream stream, const Work& work, int runs) {
  std::vector<GpuEvent> ends;
  for (int run = 0; run <= runs; ++run) ends.emplace_back(context);
  for (GpuEvent& end : ends) {
    work(stream);
    end.record(stream);
  }
  ends.back().synchronize();
  std::vector<double> times;
  for (int run = 1; run <= runs; ++run) times.push_back(ends[run].milliseconds_since(ends[run - 1]));
  std::ranges::sort(times);
  return times[(runs - 1) / 2];
}

}  // namespace

std::unique_ptr<plan::Event> make_event(Context context, cu::EventFlag wait) {
  return std::make_unique<GpuEvent>(context, wait);
}

double steady_time(Context context, plan::Stream stream, const Work& work) {
  // The better of two runs, since a host that stalls between launches makes one look long.
  const double rough = median_time(context, stream, work, 2);
  if (rough > 0.15) return rough;

  // Short work is hidden by the cost of launching it, so it runs as a chain in a graph, as it will in an engine. The
  // lengths are few so that rivals mostly share one, and with it the share of the graph's own launch.
  const int length = rough < 0.03 ? 12 : 3;
  const auto chain = record_graph(context, std::vector(length, work));
  const Work replay = [&](plan::Stream on) { chain->replay(on); };
  return median_time(context, stream, replay, 3) / length;
}

}  // namespace stoker::cuda
