#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/host_tensor.h"
#include "base/log.h"
#include "engine/builder.h"
#include "network/weights.h"
#include "plan/device.h"

namespace stoker::engine {
namespace file {
struct Lasting;
}

/// An input or output, exactly as the model declares it.
struct Port {
  std::string name;
  bool is_input = false;
  DType dtype = DType::f32;
  Extents shape;                     ///< -1 where it varies.
  bool on_host = false;              ///< A shape input: profiles bound its elements, and the host reads them.
  std::optional<int> aliased_input;  ///< The port whose memory this output shares.
};

/// One step of a plan, for inspectors and profilers.
struct StepInfo {
  struct Operand {
    std::string name;
    DType dtype = DType::f32;
    Extents shape;  ///< What lies between steps is a flat buffer, with one extent.
    bool is_weight = false;
  };

  std::string name;   ///< Made of its origins.
  std::string kind;   ///< Such as "Convolution" or "Pointwise".
  std::string sizes;  ///< Of its problem, as in "f16 m=3136 n=64 k=64 window=3x3 stride=1x1".
  std::string tactic;
  std::vector<std::string> origins;
  std::vector<Operand> inputs, outputs;
  std::string precision;                        ///< What its product reads, or else the widest real that it stores.
  std::map<std::string, std::string> why_wide;  ///< For those of its origins that low precision has left in FP32.
  const ir::Group* group = nullptr;
};

/// A loaded engine file. Only `refit` changes it, and any number of contexts share it.
class Engine {
 public:
  /// Shares `file`, which must not change: it is the source of `serialize`, and of the weights on the CPU.
  static std::shared_ptr<Engine> load(const Bytes& file, const Placement& placement, const Log& log);
  /// Copies `file`, and keeps no reference to it.
  static std::shared_ptr<Engine> load(std::span<const std::byte> file, const Placement& placement, const Log& log);

  const std::string& name() const { return name_; }
  const network::BuildOptions& options() const { return options_; }
  const std::map<std::string, std::string>& metadata() const { return options_.metadata; }
  /// The inputs and then the outputs, in the model's order.
  std::span<const Port> ports() const { return ports_; }
  /// The first port of that name. The error lists the real names.
  int port_named(std::string_view name) const;
  int profile_count() const;
  /// Works for static inputs too.
  network::ShapeRange shape_range(int profile, int port) const;
  /// Of the elements of a shape input. It lasts as long as the engine.
  const network::ShapeRange& value_range(int profile, int port) const;
  /// The arena that a context needs for every profile, or for one.
  size_t device_memory_bytes() const;
  size_t device_memory_bytes(int profile) const;
  /// The steps that run at the profile's optimum.
  std::vector<StepInfo> steps(int profile) const;
  plan::Device& device() const;
  Bytes serialize() const { return file_; }

  /// The types and shapes of the weights that have names, without their data.
  network::NamedWeights weight_prototypes() const;
  /// Replaces those weights, as if the engine had been built with them. No context may be running.
  void refit(const network::NamedWeights& weights, const Log& log);

  /// The plans. A refit may put others in their place.
  struct State;
  const std::shared_ptr<const State>& state() const { return state_; }

 private:
  Engine() = default;

  /// Repeats the build with its answers, and adds to them the binaries that it has to compile.
  std::shared_ptr<const State> replay(const file::Lasting& lasting, std::shared_ptr<plan::Device> device,
                                      plan::Answers& answers, const Log& passes_log, const Log& log) const;

  Bytes file_;
  std::string name_;
  network::BuildOptions options_;
  std::vector<Port> ports_;  ///< Callers keep pointers to the names, so these outlast any State.
  bool may_recompile_ = true;
  std::shared_ptr<const State> state_;
};

}  // namespace stoker::engine
