#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/bytes.h"

namespace stoker::onnx {

/// What a model says about itself, none of which a build uses.
struct Properties {
  std::string producer;
  std::map<std::string, int64_t> opsets;
  std::map<std::string, std::string> metadata;
};

Properties read_properties(const Bytes& model);

}  // namespace stoker::onnx
