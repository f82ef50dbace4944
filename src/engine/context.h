#pragma once

#include <functional>
#include <memory>
#include <optional>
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

  /// Hears an output's shape and size in each run, before it is written, and says where it goes.
  using Allocator = std::function<void*(const Extents& shape, size_t bytes)>;

  explicit Context(std::shared_ptr<const Engine> engine);
  ~Context();

  void set_profile(int profile);
  int profile() const;

  void set_input_shape(int port, const Extents& shape);
  bool all_shapes_set() const;
  /// -1 where an extent depends on an input whose shape is not set, or on data. The latter is known after a run,
  /// until shapes are set again.
  Extents shape(int port) const;
  /// The size of a buffer that holds the tensor whatever the data. Nothing if there is no bound.
  std::optional<size_t> most_bytes(int port) const;

  void set_address(int port, void* address);
  void* address(int port) const;
  /// An output that has one needs no address. An empty function removes it.
  void set_allocator(int port, Allocator allocator);

  /// Whether runs are replayed from CUDA graphs, as they are by default.
  void set_replay(bool enabled);
  /// It waits for the stream wherever data decides a shape or what runs next.
  void enqueue(plan::Stream stream);
  /// Waits for the stream, runs, and returns the steady time of each step. It repeats steps in order to time them.
  std::vector<StepTime> run_profiled(plan::Stream stream);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stoker::engine
