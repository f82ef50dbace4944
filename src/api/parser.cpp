#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "NvOnnxParser.h"
#include "api/boundary.h"
#include "api/network.h"
#include "api/parser_error.h"
#include "api/plugins/plugins.h"
#include "api/values.h"
#include "onnx/reader.h"
#include "ops/lower.h"
#include "plugin/creators.h"

namespace stoker::api {

using namespace nvonnxparser;

namespace {

constexpr OnnxParserFlags bit_of(OnnxParserFlag flag) { return 1U << static_cast<int>(flag); }

class Parser final : public IParser {
 public:
  Parser(nvinfer1::INetworkDefinition& network, Log log)
      : draft_(static_cast<Network&>(network).draft()), log_(std::move(log)) {}

  bool parse(const void* model, size_t size, const char* path) noexcept override {
    return fill(__func__, path, [&] { return read_model(model, size, path); });
  }

  bool parseFromFile(const char* path, int /*verbosity*/) noexcept override {
    return fill(__func__, path, [&] { return onnx::read_file(required(path, "the path")); });
  }

  bool supportsOperator(const char* name) const noexcept override {
    return guard(log_, __func__, false, [&] {
      return ops::supports("", required(name, "the operator's name")) || !plugin::identities_named(name).empty();
    });
  }

  ITensor* getLayerOutputTensor(const char* name, int64_t index) noexcept override {
    for (const ILayer* layer : draft_->layers())
      if (std::string_view(layer->getName()) == text_or_empty(name) && index >= 0 && index < layer->getNbOutputs())
        return layer->getOutput(static_cast<int32_t>(index));
    return nullptr;
  }

  OnnxParserFlags getFlags() const noexcept override { return flags_; }
  void setFlags(OnnxParserFlags flags) noexcept override { flags_ = flags; }

  int getNbErrors() const noexcept override { return static_cast<int>(errors_.size()); }
  const IParserError* getError(int index) const noexcept override {
    return guard(log_, __func__, nullptr, [&] { return &item_at(errors_, index, "error"); });
  }
  void clearErrors() noexcept override { errors_.clear(); }

 private:
  bool fill(const char* call, const char* path, const std::function<network::Network()>& read) noexcept {
    return guard(log_, call, false, [&] {
      const Attempt attempt{call, text_or_empty(path)};
      try {
        check_flags();
        return adopt(read(), attempt);
      } catch (const std::exception& failure) {
        errors_.emplace_back(attempt, nvonnxparser::ErrorCode::kMODEL_DESERIALIZE_FAILED, failure.what());
        log_(Severity::error, "{}", failure.what());
        return false;
      }
    });
  }

  void check_flags() const {
    const OnnxParserFlags others =
        flags_ & ~(bit_of(OnnxParserFlag::kNATIVE_INSTANCENORM) | bit_of(OnnxParserFlag::kENABLE_PLUGIN_OVERRIDE));
    STOKER_CHECK(others == 0, "the parser's flags {:#x} are unknown or for a DLA, and Stoker uses none", others);
  }

  bool adopt(network::Network parsed, const Attempt& attempt) {
    std::vector<ops::Blocker> blockers =
        look_up_plugins(parsed, getFlag(OnnxParserFlag::kENABLE_PLUGIN_OVERRIDE), log_);
    if (blockers.empty()) blockers = ops::find_blockers(parsed);
    for (const ops::Blocker& blocker : blockers) errors_.emplace_back(attempt, blocker, parsed.nodes.at(blocker.node));
    log_by_operator(blockers, parsed);
    if (blockers.empty()) draft_->adopt(std::move(parsed));
    return blockers.empty();
  }

  /// A model repeats its layers, so one unknown operator may stand in hundreds of nodes.
  void log_by_operator(const std::vector<ops::Blocker>& blockers, const network::Network& network) const {
    std::map<std::string, int> untold;
    for (const ops::Blocker& blocker : blockers) ++untold[network.nodes[blocker.node].op];
    for (const ops::Blocker& blocker : blockers) {
      const std::string& op = network.nodes[blocker.node].op;
      const int count = std::exchange(untold[op], 0);
      if (count == 1) log_(Severity::error, "{}", blocker.message);
      if (count > 1) log_(Severity::error, "{} (the first of {} {} nodes at fault)", blocker.message, count, op);
    }
  }

  std::shared_ptr<Draft> draft_;
  Log log_;
  OnnxParserFlags flags_ = bit_of(OnnxParserFlag::kNATIVE_INSTANCENORM);
  std::deque<ParserError> errors_;
};

}  // namespace
}  // namespace stoker::api

nvonnxparser::IParser* nvonnxparser::createParser(nvinfer1::INetworkDefinition& network,
                                                  nvinfer1::ILogger& logger) noexcept {
  return stoker::api::create_with<stoker::api::Parser>(logger, network);
}
