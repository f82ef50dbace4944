#include "cuda/runtime/graphs.h"

#include <functional>
#include <utility>

namespace stoker::cuda {
namespace {

using Launcher = std::function<void(const cu::LaunchConfig& config, void* function, void** parameters)>;

/// While one lives, its thread's launches go to its launcher.
class Diversion {
 public:
  explicit Diversion(Launcher launcher)
      : launcher_(std::move(launcher)), previous_(std::exchange(current, &launcher_)) {}
  Diversion(const Diversion&) = delete;
  Diversion& operator=(const Diversion&) = delete;
  ~Diversion() { current = previous_; }

  static inline thread_local const Launcher* current = nullptr;

 private:
  Launcher launcher_;
  const Launcher* previous_;
};

void capture(void** graph, plan::Stream stream, const plan::StreamWork& work) {
  // In this mode the program's other threads remain free to allocate and to load.
  driver().cuStreamBeginCapture_v2(stream, cu::kThreadLocalCapture);
  try {
    work(stream);
  } catch (...) {
    if (driver().cuStreamEndCapture.status(stream, graph) == 0) driver().cuGraphDestroy.status(*graph);
    throw;
  }
  driver().cuStreamEndCapture(stream, graph);
}

/// The node of the kernel that the stream has just captured.
void* latest_node(plan::Stream stream) {
  int status = 0;
  void* const* nodes = nullptr;
  size_t count = 0;
  driver().cuStreamGetCaptureInfo_v2(stream, &status, nullptr, nullptr, &nodes, &count);
  return count == 1 ? nodes[0] : nullptr;
}

class Graph final : public plan::Recording {
 public:
  Graph(Context context, const std::vector<plan::StreamWork>& parts) : context_(context) {
    const Diversion noting([this](const cu::LaunchConfig& config, void* function, void** parameters) {
      driver().cuLaunchKernelEx(&config, function, parameters, nullptr);
      nodes_.back().push_back(latest_node(config.stream));
    });
    const auto issue = [&](plan::Stream stream) {
      for (const plan::StreamWork& part : parts) {
        nodes_.emplace_back();
        part(stream);
      }
    };
    const Handle stream = make_stream(context);
    graph_ = context.own(driver().cuGraphDestroy, capture, stream.get(), issue);
    executable_ = context.own(driver().cuGraphExecDestroy, driver().cuGraphInstantiateWithFlags, graph_.get(), 0U);
  }

  void replay(plan::Stream stream) override {
    const Context::Scope scope(context_);
    driver().cuGraphLaunch(executable_.get(), stream);
  }

  void amend(size_t part, const plan::StreamWork& work) override {
    size_t launches = 0;
    const Diversion amending([&](const cu::LaunchConfig& config, void* function, void** parameters) {
      const cu::KernelNode node{function, config.grid, config.block, config.shared_bytes, parameters};
      driver().cuGraphExecKernelNodeSetParams_v2(executable_.get(), nodes_[part].at(launches++), &node);
    });
    work(nullptr);
  }

 private:
  Context context_;
  Handle graph_;  ///< It owns the nodes.
  Handle executable_;
  std::vector<std::vector<void*>> nodes_;  ///< Of each part's kernels.
};

}  // namespace

std::unique_ptr<plan::Recording> record_graph(Context context, const std::vector<plan::StreamWork>& parts) {
  return std::make_unique<Graph>(context, parts);
}

void launch_kernel(const cu::LaunchConfig& config, void* function, void* parameter) {
  if (Diversion::current) return (*Diversion::current)(config, function, &parameter);
  driver().cuLaunchKernelEx(&config, function, &parameter, nullptr);
}

}  // namespace stoker::cuda
