#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <string>
#include <vector>

#include "api/boundary.h"
#include "api/runtime.h"
#include "base/hash.h"

namespace stoker::api {

using namespace nvinfer1;

namespace {

using Json = nlohmann::ordered_json;
using engine::StepInfo;

/// A step reads flat buffers through any strides, so an operand has a type, but no one format.
Json to_json(const std::vector<StepInfo::Operand>& operands) {
  Json list = Json::array();
  for (const StepInfo::Operand& operand : operands)
    list.push_back({{"Name", operand.name},
                    {"Location", "Device"},
                    {"Dimensions", operand.shape},
                    {"Format/Datatype", info(operand.dtype).label}});
  return list;
}

Json to_json(const StepInfo& step, ProfilingVerbosity verbosity) {
  if (verbosity != ProfilingVerbosity::kDETAILED) return verbosity == ProfilingVerbosity::kNONE ? "" : step.name;
  return {{"Name", step.name},
          {"LayerType", step.kind},
          {"Inputs", to_json(step.inputs)},
          {"Outputs", to_json(step.outputs)},
          {"TacticName", step.tactic},
          {"TacticValue", fmt::format("{:#018x}", hash_of(step.tactic).low)},
          {"Origin", fmt::format("{}", fmt::join(step.origins, " + "))},
          {"Origins", step.origins},
          {"Sizes", step.sizes},
          {"Precision", step.precision},
          {"KeptWide", step.why_wide}};
}

/// A model's names need not be valid UTF-8.
std::string to_text(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace); }

std::string to_line(const StepInfo& step) {
  std::string line = fmt::format("Name: {}, LayerType: {}, TacticName: {}, Precision: {}", step.name, step.kind,
                                 step.tactic, step.precision);
  for (const auto& [node, reason] : step.why_wide) line += fmt::format("; {} stays wide: {}", node, reason);
  return line + "\n";
}

class Inspector final : public WithChannel<IEngineInspector> {
 public:
  explicit Inspector(const Engine& engine)
      : WithChannel(engine.channel().branch()), engine_(engine.loaded()), verbosity_(engine.getProfilingVerbosity()) {}

  bool setExecutionContext(const IExecutionContext* context) noexcept override {
    return attempt(log(), __func__, [&] {
      STOKER_CHECK(!context || static_cast<const Engine&>(context->getEngine()).loaded() == engine_,
                   "the context belongs to another engine");
      context_ = Callback(const_cast<IExecutionContext*>(context));
    });
  }
  const IExecutionContext* getExecutionContext() const noexcept override { return context_.get(); }

  const char* getLayerInformation(int32_t index, LayerInformationFormat format) const noexcept override {
    return guard(log(), __func__, nullptr, [&] {
      const StepInfo& step = item_at(steps(), index, "layer");
      text_ = format == LayerInformationFormat::kJSON ? to_text(to_json(step, verbosity_)) : to_line(step);
      return text_.c_str();
    });
  }

  const char* getEngineInformation(LayerInformationFormat format) const noexcept override {
    return guard(log(), __func__, nullptr, [&] {
      text_ = format == LayerInformationFormat::kJSON ? as_json() : as_lines();
      return text_.c_str();
    });
  }

 private:
  const std::vector<StepInfo>& steps() const {
    if (context_.get()) {
      steps_ = inner_context(*context_.get()).steps();
      described_.reset();
    } else if (described_.lock() != engine_->state()) {
      steps_ = engine_->steps(0);
      described_ = engine_->state();
    }
    return steps_;
  }

  std::string as_json() const {
    Json layers = Json::array();
    for (const StepInfo& step : steps()) layers.push_back(to_json(step, verbosity_));
    Json bindings = Json::array();
    for (const engine::Port& port : engine_->ports()) bindings.push_back(port.name);
    return to_text({{"Layers", layers}, {"Bindings", bindings}});
  }

  std::string as_lines() const {
    std::string text = "Layers:\n";
    for (const StepInfo& step : steps()) text += to_line(step);
    text += "\nBindings:\n";
    for (const engine::Port& port : engine_->ports()) text += port.name + "\n";
    return text;
  }

  std::shared_ptr<const engine::Engine> engine_;
  ProfilingVerbosity verbosity_;
  Callback<IExecutionContext> context_;
  mutable std::vector<StepInfo> steps_;
  mutable std::weak_ptr<const engine::Engine::State> described_;  ///< Whose steps those are, if not a context's.
  mutable std::string text_;
};

}  // namespace

IEngineInspector* Engine::createEngineInspector() const noexcept { return create<Inspector>(log(), __func__, *this); }

}  // namespace stoker::api
