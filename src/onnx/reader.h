#pragma once

#include <optional>
#include <string>

#include "base/bytes.h"
#include "base/hash.h"
#include "network/network.h"

namespace stoker::onnx {

/// Reads a serialised model. Weights share `model`'s storage. External data is looked for inside `folder`, and is an
/// error without one.
network::Network read(const Bytes& model, const std::optional<std::string>& folder);

network::Network read_file(const std::string& path);

/// Of the model's bytes and those of its external data.
Hash hash_file(const std::string& path);

}  // namespace stoker::onnx
