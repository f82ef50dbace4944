// A plugin in a network that has not been built yet.
#pragma once

#include <functional>
#include <optional>

#include "base/log.h"
#include "plugin/record.h"

namespace stoker::plugin {

constexpr const char* kOperator = "Plugin";

/// Lowering its node asks it for terms. It remembers them, and the shapes that it has met, for its Record.
class Applicant {
 public:
  using Face = std::variant<nvinfer1::IPluginV2*, nvinfer1::IPluginV3*>;

  /// It keeps the fields, for a plugin that points into them.
  template <class Kind>
  explicit Applicant(Held<Kind> held, Fields fields = {})
      : fields_(std::move(fields)), plugin_(std::move(held.plugin)), face_(held.face) {}

  const Face& face() const { return face_; }
  int output_count() const;

  /// The inputs keep their types if the plugin takes those. Otherwise reals become FP32 or FP16, and INT64 INT32.
  const Terms& negotiate(const std::vector<DType>& inputs, const Given& given);
  /// Forgets the shapes that it has met. From now on, these values of the symbols are the optimum.
  void restart(std::vector<int64_t> optimum);
  /// Configures the plugin. Nothing if it has not been lowered since the restart.
  std::optional<Record> record(int number);

 private:
  Port port_of(const ir::Shape& shape) const;

  Fields fields_;
  std::unique_ptr<Plugin> plugin_;
  Face face_;
  std::vector<int64_t> optimum_;
  Terms terms_;
  std::vector<Port> ports_;
  bool accumulates_ = false;
};

/// The plugin that an ONNX node names, made from its attributes. Null if no creator has the operator's name.
std::shared_ptr<Applicant> applicant_for(const network::Node& node, const Log& log);

}  // namespace stoker::plugin
