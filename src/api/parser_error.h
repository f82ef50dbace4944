#pragma once

#include <string>
#include <utility>

#include "NvOnnxParser.h"
#include "ops/lower.h"

namespace stoker::api {

/// Which call read which file.
struct Attempt {
  const char* call;
  std::string file;
};

class ParserError final : public nvonnxparser::IParserError {
 public:
  ParserError(Attempt attempt, nvonnxparser::ErrorCode code, std::string message)
      : attempt_(std::move(attempt)), code_(code), message_(std::move(message)) {}
  ParserError(Attempt attempt, const ops::Blocker& blocker, const network::Node& node)
      : attempt_(std::move(attempt)),
        code_(nvonnxparser::ErrorCode::kUNSUPPORTED_NODE),
        message_(blocker.message),
        node_(blocker.node),
        node_name_(node.name),
        operator_(node.op) {}

  nvonnxparser::ErrorCode code() const noexcept override { return code_; }
  const char* desc() const noexcept override { return message_.c_str(); }
  int node() const noexcept override { return node_; }
  const char* nodeName() const noexcept override { return node_name_.c_str(); }
  const char* nodeOperator() const noexcept override { return operator_.c_str(); }
  const char* file() const noexcept override { return attempt_.file.c_str(); }
  int line() const noexcept override { return -1; }
  const char* func() const noexcept override { return attempt_.call; }

 private:
  Attempt attempt_;
  nvonnxparser::ErrorCode code_;
  std::string message_;
  int node_ = -1;
  std::string node_name_, operator_;
};

}  // namespace stoker::api
