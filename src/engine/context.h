#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "plan/work.h"

namespace stoker::engine {

/// The shapes, addresses and memory of one run at a time. A call that throws leaves it as it was.
class Context {
 public:
  /// A step in a loop has the sums over its calls, and the sizes of the first.
  struct StepTime {
    std::string name;
    const ir::Group* group = nullptr;
    std::string sizes;
    int calls = 0;
    double milliseconds = 0;
    plan::Work work;
  };

  /// Hears an output's shape and size in each run, before it is written, and says where it goes.
  using Allocator = std::function<void*(const Extents& shape, size_t bytes)>;

  /// What the context allocates its arena for.
  enum class Arena { every_profile, current_profile, nothing };

  explicit Context(std::shared_ptr<const Engine> engine, Arena arena = Arena::every_profile);
  ~Context();

  /// If that changes the arena, it first waits for the stream, whose runs may be using the old one.
  void set_profile(int profile, plan::Stream stream = nullptr);
  int profile() const;

  void set_input_shape(int port, const Extents& shape);
  bool all_shapes_set() const;
  bool all_shape_inputs_bound() const;
  /// The inputs that lack one. If there are none, it throws unless the shapes agree.
  std::vector<int> inputs_without_shape() const;
  /// -1 where an extent depends on an input whose shape is not set, or on data. The latter is known after a run,
  /// until shapes are set again.
  Extents shape(int port) const;
  /// The size of a buffer that holds the tensor whatever the data. Nothing if there is no bound.
  std::optional<size_t> most_bytes(int port) const;

  void set_address(int port, void* address);
  void* address(int port) const;
  /// An output that has one needs no address. An empty function removes it.
  void set_allocator(int port, Allocator allocator);

  /// The caller's memory takes the place of the context's own. With SIZE_MAX bytes, a run uses just `arena_bytes()`.
  void set_arena(void* memory, size_t bytes);
  /// What a run with the current shapes needs.
  size_t arena_bytes();
  /// The steps of a run with the current shapes, or of the profile's optimum while some are not set.
  std::vector<StepInfo> steps();

  /// Whether runs are replayed from CUDA graphs, as they are by default.
  void set_replay(bool enabled);
  /// It waits for the stream wherever data decides a shape or what runs next.
  void enqueue(plan::Stream stream);
  /// Waits for the stream, runs, and returns the steady time of each step. It repeats steps in order to time them.
  std::vector<StepTime> run_profiled(plan::Stream stream);
  /// May be called while another thread is in a run, which then fails at the next iteration of a loop.
  void cancel() { cancelled_ = true; }

 private:
  struct State;

  /// The state, with the plans that the engine has now.
  State& current();

  std::unique_ptr<State> state_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace stoker::engine
