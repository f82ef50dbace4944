// What can be said about a model without building it.
#include <fmt/format.h>

#include <algorithm>

#include "api/boundary.h"
#include "api/plugins/plugins.h"
#include "onnx/reader.h"
#include "ops/lower.h"
#include "ops/table.h"
#include "stoker.h"

namespace stoker::api {
namespace {

using network::Dimension;

/// "FP32 [batch, 3, ?]"
std::string describe(const network::Tensor& tensor) {
  const char* type = tensor.dtype ? info(*tensor.dtype).label : "unknown type";
  if (!tensor.shape) return fmt::format("{}, unknown shape", type);
  std::vector<std::string> extents;
  for (const Dimension& axis : *tensor.shape)
    extents.push_back(axis.extent >= 0 ? std::to_string(axis.extent) : axis.name.empty() ? "?" : axis.name);
  return fmt::format("{} [{}]", type, fmt::join(extents, ", "));
}

/// Whether the obstacle stays when the inputs' shapes are fixed.
bool outlasts_a_profile(network::Network network, const std::string& obstacle) {
  bool is_static = true;
  for (const network::TensorId id : network.inputs)
    if (auto& shape = network.tensors[id].shape)
      for (Dimension& dimension : *shape)
        if (dimension.extent < 0) {
          dimension = {2};
          is_static = false;
        }
  if (is_static) return true;

  ops::TypeInference inference(network);
  return std::ranges::any_of(network.outputs, [&](network::TensorId id) {
    try {
      inference.type_of(id);
      return false;
    } catch (const Error& error) {
      return error.what() == obstacle;
    }
  });
}

bool check(network::Network network, const Log& log) {
  std::vector<ops::Blocker> blockers = look_up_plugins(network, /*overrides=*/false, log);
  for (const network::TensorId id : network.inputs)
    log(Severity::info, "Input '{}': {}", network.tensors[id].name, describe(network.tensors[id]));

  ops::TypeInference inference(network);
  std::string obstacle;
  for (const network::TensorId id : network.outputs) {
    network::Tensor output = network.tensors[id];
    try {
      const auto [dtype, extents] = inference.type_of(id);
      output.dtype = output.dtype.value_or(dtype);
      output.shape.emplace();
      for (const int64_t extent : extents) output.shape->push_back({extent});
    } catch (const Error& error) {
      obstacle = error.what();
    }
    log(Severity::info, "Output '{}': {}", output.name, describe(output));
  }

  if (blockers.empty()) blockers = ops::find_blockers(network);
  for (const ops::Blocker& blocker : blockers) log(Severity::error, "{}", blocker.message);
  if (!blockers.empty() || obstacle.empty()) return blockers.empty();
  const bool profile_may_help = !outlasts_a_profile(network, obstacle);
  if (profile_may_help)
    log(Severity::warning, "The rest cannot be checked until a profile fixes the dynamic dimensions: {}", obstacle);
  else
    log(Severity::error, "{}", obstacle);
  return profile_may_help;
}

}  // namespace
}  // namespace stoker::api

namespace stoker {

bool checkModel(const char* path, nvinfer1::ILogger& logger) noexcept {
  const Log log = api::log_to(logger);
  return api::guard(log, __func__, false,
                    [&] { return api::check(onnx::read_file(api::required(path, "the path")), log); });
}

uint64_t hashModel(const char* path, nvinfer1::ILogger& logger) noexcept {
  return api::guard(api::log_to(logger), __func__, 0,
                    [&] { return onnx::hash_file(api::required(path, "the path")).low; });
}

const char* getOperatorName(int32_t index) noexcept {
  return api::guard({}, __func__, nullptr, [&] {
    static const std::vector<std::string> names = [] {
      std::vector<std::string> all;
      for (const ops::Operator& row : ops::all_operators()) {
        if (row.domain == "stoker") continue;  // only the library itself writes these
        const bool is_bare = row.domain.empty() || row.domain == ops::kAnyDomain;
        all.push_back(is_bare ? std::string(row.name) : fmt::format("{}.{}", row.domain, row.name));
      }
      std::ranges::sort(all);
      return all;
    }();
    return api::item_at(names, index, "operator").c_str();
  });
}

}  // namespace stoker
