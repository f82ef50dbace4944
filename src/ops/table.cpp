#include "ops/table.h"

#include <algorithm>

namespace stoker::ops {

const Family& all_operators() {
  static const Family table = [] {
    Family all;
    for (const Family& family :
         {attention_operators(),       control_operators(),      conversion_operators(),  convolution_operators(),
          creation_operators(),        detection_operators(),    determinant_operators(), fused_operators(),
          fused_attention_operators(), indexing_operators(),     loss_operators(),        movement_operators(),
          normalization_operators(),   packing_operators(),      patch_operators(),       pointwise_operators(),
          product_operators(),         quantization_operators(), random_operators(),      recurrent_operators(),
          reduction_operators(),       region_operators(),       resampling_operators(),  selection_operators(),
          sequence_operators(),        shape_operators(),        signal_operators(),      summary_operators(),
          layer_operators(),           plugin_operators()})
      all.insert(all.end(), family.begin(), family.end());
    return all;
  }();
  return table;
}

const Operator* find_operator(std::string_view domain, std::string_view name) {
  const Family& table = all_operators();
  const auto found = std::ranges::find_if(table, [&](const Operator& row) {
    return row.name == name && (row.domain == domain || row.domain == kAnyDomain);
  });
  return found == table.end() ? nullptr : &*found;
}

}  // namespace stoker::ops
