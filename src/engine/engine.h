#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/host_tensor.h"
#include "base/log.h"
#include "engine/builder.h"
#include "plan/device.h"

namespace stoker::engine {

/// An input or output, exactly as the model declares it.
struct Port {
  std::string name;
  bool is_input = false;
  DType dtype = DType::f32;
  Extents shape;  ///< -1 where it varies.
};

/// One step of a plan, for inspectors and profilers.
struct StepInfo {
  struct Operand {
    std::string name;
    DType dtype = DType::f32;
    int64_t count = 0;  ///< Of elements, at the profile's optimum.
  };

  std::string name;   ///< Made of its origins.
  std::string kind;   ///< Such as "Convolution" or "Pointwise".
  std::string sizes;  ///< Of its problem, as in "f16 m=3136 n=64 k=64 window=3x3 stride=1x1".
  std::string tactic;
  std::vector<std::string> origins;
  std::vector<Operand> inputs, outputs;
  std::string precision;                        ///< What its product reads, or else the widest real that it stores.
  std::map<std::string, std::string> why_wide;  ///< For those of its origins that low precision has left in FP32.
};

/// A loaded engine file. It is immutable, and any number of contexts share it.
class Engine {
 public:
  /// Shares `file`, which must not change: it is the source of `serialize`, and of the weights on the CPU.
  static std::shared_ptr<const Engine> load(const Bytes& file, const Placement& placement, const Log& log);
  /// Copies `file`, and keeps no reference to it.
  static std::shared_ptr<const Engine> load(std::span<const std::byte> file, const Placement& placement,
                                            const Log& log);
  ~Engine();

  const std::string& name() const;
  const std::map<std::string, std::string>& metadata() const;
  /// The inputs and then the outputs, in the model's order.
  std::span<const Port> ports() const;
  /// The first port of that name. The error lists the real names.
  int port_named(std::string_view name) const;
  int profile_count() const;
  /// Works for static inputs too.
  network::ShapeRange shape_range(int profile, int port) const;
  /// The arena that each context allocates.
  size_t device_memory_bytes() const;
  /// The steps that run at the profile's optimum.
  std::vector<StepInfo> steps(int profile) const;
  plan::Device& device() const;
  Bytes serialize() const;

  struct State;
  const State& state() const { return *state_; }

 private:
  explicit Engine(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace stoker::engine
