// Code of the user's that a plan calls: a plugin, as the compiler and the planner see it.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/host_tensor.h"

namespace stoker::ir {

/// An instance of the code, with whatever state it keeps.
class ExternInstance {
 public:
  /// Dense and row-major.
  struct Tensor {
    DType dtype = DType::f32;
    Extents shape;
    void* address = nullptr;
  };
  struct Run {
    std::span<const Tensor> inputs, outputs;
    int tactic = 0;
    void* workspace = nullptr;
    void* stream = nullptr;
  };
  using Allocate = std::function<std::shared_ptr<void>(size_t bytes)>;

  virtual ~ExternInstance() = default;
  /// A copy for one execution context, which this instance outlives. Only copies run.
  virtual std::unique_ptr<ExternInstance> attach(Allocate allocate) = 0;
  virtual void run(const Run& run) = 0;
};

struct ExternFunction {
  std::string label;  ///< For users.
  std::string key;    ///< The same for one node in all of an engine's programs, and for nothing else.
  size_t workspace_bytes = 0;
  std::vector<int> tactics;  ///< At least one.
  bool capturable = false;   ///< Whether a run may be recorded and replayed.
  std::function<std::unique_ptr<ExternInstance>()> load;
};

}  // namespace stoker::ir
