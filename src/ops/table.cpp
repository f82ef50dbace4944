#include "ops/table.h"

#include <algorithm>

namespace stoker::ops {

const Family& all_operators() {
  static const Family table = [] {
    Family all;
    for (const Family& family :
         {attention_operators(), convolution_operators(), creation_operators(), indexing_operators(),
          movement_operators(), normalization_operators(), pointwise_operators(), product_operators(),
          quantization_operators(), reduction_operators(), resampling_operators(), shape_operators()})
      all.insert(all.end(), family.begin(), family.end());
    return all;
  }();
  return table;
}

const Operator* find_operator(std::string_view domain, std::string_view name) {
  const Family& table = all_operators();
  const auto found =
      std::ranges::find_if(table, [&](const Operator& row) { return row.name == name && row.domain == domain; });
  return found == table.end() ? nullptr : &*found;
}

}  // namespace stoker::ops
