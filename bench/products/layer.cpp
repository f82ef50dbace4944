#include "layer.h"

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "support/groups.h"

namespace stoker::bench {
namespace {

/// As the passes rewrite a convolution of 3 channels: a padded image of 16, whose pixels overlap along the width.
ir::Group stem_group(DType dtype, int64_t images, int64_t side, int64_t channels, int64_t filters, int64_t size) {
  const int64_t padded = side + size - 1;
  ir::Group group = test::conv_group(dtype, {images, padded, side, channels}, filters, {{.size = size}, {.size = 1}});
  std::get<ir::Product>(group.call).a.strides = {padded * padded * 16, padded * 16, 16, 1};
  group.slots[0].count = images * padded * padded * 16;
  return group;
}

/// A tensor of the result's shape, with the groups of a pixel side by side.
ir::View add_result(ir::Group& group, DType dtype) {
  ir::View view = test::add_tensor(group, dtype, group.domain);
  view.strides = {group.domain[2], group.domain[0] * group.domain[2], 1};
  return view;
}

ir::Expr apply_word(ir::Group& group, DType dtype, const std::string& word, const ir::Expr& value) {
  if (word == "stem") return value;
  if (word == "residual") return value + group.at(add_result(group, dtype), ir::indices_of(group.domain));
  if (word == "relu") return ir::maximum(value, ir::real(0));
  if (word == "silu") return value * ir::apply(ir::Op::sigmoid, {value});
  if (word == "gelu") return ir::apply(ir::Op::gelu, {value});
  fail("expected stem, residual, relu, silu or gelu, and found '{}'", word);
}

}  // namespace

Layer::Layer(const std::string& line) : text(line) {
  std::istringstream words(line);
  std::string type;
  int64_t images = 0, side = 0, channels = 0, filters = 0, size = 0, stride = 0, groups = 0;
  words >> type >> images >> side >> channels >> filters >> size >> stride >> groups;
  const std::optional<DType> dtype = dtype_from_name(type);
  STOKER_CHECK(words && dtype && std::min({images, side, channels, filters, size, stride, groups}) > 0,
               "expected a type and seven positive sizes, and found '{}'", line);

  const ir::WindowAxis axis{.size = size, .stride = stride, .before = size / 2, .after = size / 2};
  if (line.find("stem") != std::string::npos)
    group = stem_group(*dtype, images, side, channels, filters, size);
  else if (size * stride * groups == 1)
    group = test::matmul_group(*dtype, 1, images * side * side, filters, channels);
  else
    group = test::conv_group(*dtype, {images, side, side, channels}, filters, {axis, axis}, groups);
  std::get<ir::Product>(group.call).tf32 = *dtype == DType::f32;

  const ir::Index at = ir::indices_of(group.domain);
  const ir::View bias = test::add_tensor(group, DType::f32, {group.domain[0], group.domain[2]}, /*constant=*/true);
  ir::Expr value = ir::accumulator() + group.at(bias, ir::Index{at[0], at[2]});
  for (std::string word; words >> word;) value = apply_word(group, *dtype, word, value);
  const ir::View result = add_result(group, *dtype);
  group.stores = {{result.slot, result.offset_of(at), value}};
}

int64_t Layer::depth() const { return *ir::product(std::span(group.as<ir::Product>()->b.shape).subspan(2)).integer(); }

}  // namespace stoker::bench
