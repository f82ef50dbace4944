#include <nlohmann/json.hpp>

#include <string>
#include <vector>

#include "api/boundary.h"
#include "api/runtime.h"

namespace stoker::api {

using namespace nvinfer1;

namespace {

using Json = nlohmann::ordered_json;

/// A step reads flat buffers through any strides, so an operand has a size and a type, but no one format.
Json to_json(const std::vector<engine::StepInfo::Operand>& operands) {
  Json list = Json::array();
  for (const auto& [name, dtype, count] : operands)
    list.push_back({{"Name", name}, {"Elements", count}, {"Format/Datatype", info(dtype).label}});
  return list;
}

Json to_json(const engine::StepInfo& step) {
  return {{"Name", step.name},
          {"LayerType", step.kind},
          {"TacticName", step.tactic},
          {"Inputs", to_json(step.inputs)},
          {"Outputs", to_json(step.outputs)},
          {"Origins", step.origins},
          {"Precision", step.precision},
          {"KeptWide", step.why_wide}};
}

/// A model's names need not be valid UTF-8.
std::string to_text(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace); }

std::string to_line(const engine::StepInfo& step) {
  std::string line = fmt::format("Name: {}, LayerType: {}, TacticName: {}, Precision: {}", step.name, step.kind,
                                 step.tactic, step.precision);
  for (const auto& [node, reason] : step.why_wide) line += fmt::format("; {} stays wide: {}", node, reason);
  return line + "\n";
}

class Inspector final : public IEngineInspector {
 public:
  explicit Inspector(const Engine& engine) : log_(engine.log()), steps_(engine.loaded()->steps(0)) {
    for (const engine::Port& port : engine.loaded()->ports()) bindings_.push_back(port.name);
  }

  const char* getLayerInformation(int32_t index, LayerInformationFormat format) const noexcept override {
    return guard(log_, __func__, nullptr, [&] {
      const engine::StepInfo& step = item_at(steps_, index, "layer");
      text_ = format == LayerInformationFormat::kJSON ? to_text(to_json(step)) : to_line(step);
      return text_.c_str();
    });
  }

  const char* getEngineInformation(LayerInformationFormat format) const noexcept override {
    return guard(log_, __func__, nullptr, [&] {
      text_ = format == LayerInformationFormat::kJSON ? as_json() : as_lines();
      return text_.c_str();
    });
  }

 private:
  std::string as_json() const {
    Json layers = Json::array();
    for (const engine::StepInfo& step : steps_) layers.push_back(to_json(step));
    return to_text({{"Layers", layers}, {"Bindings", bindings_}});
  }

  std::string as_lines() const {
    std::string text = "Layers:\n";
    for (const engine::StepInfo& step : steps_) text += to_line(step);
    text += "\nBindings:\n";
    for (const std::string& name : bindings_) text += name + "\n";
    return text;
  }

  Log log_;
  std::vector<engine::StepInfo> steps_;
  std::vector<std::string> bindings_;
  mutable std::string text_;
};

}  // namespace

IEngineInspector* Engine::createEngineInspector() const noexcept { return create<Inspector>(log_, __func__, *this); }

}  // namespace stoker::api
