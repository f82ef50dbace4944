// The table of operators. Each is one function that builds IR, and each family lists its own at the end of its file.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "ops/node.h"

namespace stoker::ops {

/// An operator's outputs, in order. Optional ones at the end may be left off.
struct Results : std::vector<Tensor> {
  using std::vector<Tensor>::vector;
  Results(const Tensor& only) : std::vector<Tensor>{only} {}  // NOLINT(google-explicit-constructor)
};

struct Operator {
  std::string_view name;
  std::function<Items(Node&)> lower;
  std::string_view domain;
};

constexpr std::string_view kMicrosoftDomain = "com.microsoft";
/// As in TensorRT, a plugin is found by its name, in whatever domain an exporter puts it.
constexpr std::string_view kAnyDomain = "*";

using Family = std::vector<Operator>;

Family attention_operators();
Family control_operators();
Family conversion_operators();
Family convolution_operators();
Family creation_operators();
Family detection_operators();
Family determinant_operators();
Family fused_operators();
Family fused_attention_operators();
Family indexing_operators();
Family layer_operators();
Family loss_operators();
Family movement_operators();
Family normalization_operators();
Family packing_operators();
Family patch_operators();
Family plugin_operators();
Family pointwise_operators();
Family product_operators();
Family quantization_operators();
Family random_operators();
Family recurrent_operators();
Family reduction_operators();
Family region_operators();
Family resampling_operators();
Family selection_operators();
Family sequence_operators();
Family shape_operators();
Family signal_operators();
Family summary_operators();

const Family& all_operators();
/// Null if there is none.
const Operator* find_operator(std::string_view domain, std::string_view name);

}  // namespace stoker::ops
