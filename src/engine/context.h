#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/engine.h"

namespace stoker::engine {

/// The shapes, addresses and memory of one run at a time. A call that throws leaves it as it was.
class Context {
 public:
  struct StepTime {
    std::string name;
    double milliseconds = 0;
  };

  explicit Context(std::shared_ptr<const Engine> engine);
  ~Context();

  void set_profile(int profile);
  int profile() const;

  void set_input_shape(int port, const Extents& shape);
  bool all_shapes_set() const;
  /// -1 where an extent depends on an input whose shape is not set.
  Extents shape(int port) const;

  void set_address(int port, void* address);
  void* address(int port) const;

  /// Whether runs are replayed from CUDA graphs, as they are by default.
  void set_replay(bool enabled);
  void enqueue(plan::Stream stream);
  /// Waits for the stream, runs, and returns the steady time of each step. It repeats steps in order to time them.
  std::vector<StepTime> run_profiled(plan::Stream stream);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stoker::engine
