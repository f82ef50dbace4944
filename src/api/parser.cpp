#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "NvOnnxParser.h"
#include "api/boundary.h"
#include "api/network.h"
#include "onnx/reader.h"
#include "ops/lower.h"

namespace stoker::api {

using namespace nvonnxparser;

namespace {

class ParserError final : public IParserError {
 public:
  ParserError(ErrorCode code, std::string message) : code_(code), message_(std::move(message)) {}
  ParserError(const ops::Blocker& blocker, const network::Node& node)
      : code_(ErrorCode::kUNSUPPORTED_NODE),
        message_(blocker.message),
        node_(blocker.node),
        node_name_(node.name),
        operator_(node.op) {}

  ErrorCode code() const noexcept override { return code_; }
  const char* desc() const noexcept override { return message_.c_str(); }
  int node() const noexcept override { return node_; }
  const char* nodeName() const noexcept override { return node_name_.c_str(); }
  const char* nodeOperator() const noexcept override { return operator_.c_str(); }

 private:
  ErrorCode code_;
  std::string message_;
  int node_ = -1;
  std::string node_name_, operator_;
};

class Parser final : public IParser {
 public:
  Parser(nvinfer1::INetworkDefinition& network, Log log)
      : draft_(static_cast<Network&>(network).draft()), log_(std::move(log)) {}

  bool parse(const void* model, size_t size, const char* path) noexcept override {
    return fill(__func__, [&] {
      if (size > 0) required(model, "the model");
      std::optional<std::string> folder;
      if (path != nullptr) folder = std::filesystem::absolute(path).parent_path();
      return onnx::read(Bytes::copy(model, size), folder);
    });
  }

  bool parseFromFile(const char* path, int /*verbosity*/) noexcept override {
    return fill(__func__, [&] { return onnx::read_file(required(path, "the path")); });
  }

  bool supportsOperator(const char* name) const noexcept override {
    return guard(log_, __func__, false, [&] { return ops::supports("", required(name, "the operator's name")); });
  }

  int getNbErrors() const noexcept override { return static_cast<int>(errors_.size()); }
  const IParserError* getError(int index) const noexcept override {
    return guard(log_, __func__, nullptr, [&] { return &item_at(errors_, index, "error"); });
  }
  void clearErrors() noexcept override { errors_.clear(); }

 private:
  template <class Read>
  bool fill(const char* call, Read read) noexcept {
    return guard(log_, call, false, [&] {
      try {
        return adopt(read());
      } catch (const std::exception& failure) {
        log_(Severity::error, "{}", errors_.emplace_back(ErrorCode::kMODEL_DESERIALIZE_FAILED, failure.what()).desc());
        return false;
      }
    });
  }

  bool adopt(network::Network parsed) {
    const std::vector<ops::Blocker> blockers = ops::find_blockers(parsed);
    for (const ops::Blocker& blocker : blockers) errors_.emplace_back(blocker, parsed.nodes.at(blocker.node));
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
  std::deque<ParserError> errors_;
};

}  // namespace
}  // namespace stoker::api

nvonnxparser::IParser* nvonnxparser::createParser(nvinfer1::INetworkDefinition& network,
                                                  nvinfer1::ILogger& logger) noexcept {
  return stoker::api::create_with<stoker::api::Parser>(logger, network);
}
