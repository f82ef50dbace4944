#include "cpu/products/matrices.h"

namespace stoker::cpu {

Matrices::Matrices(const ir::Group& group) : sums(group.domain) {
  const auto& product = *group.as<ir::Product>();
  depthwise = !product.window.empty() && !sums[0].is(1) && sums[2].is(1) && product.depth().is(1);
  if (depthwise) std::swap(sums[0], sums[2]);
  const auto in_group = [&](const ir::Shape& shape) {
    ir::Index index = ir::indices_of(shape);
    if (depthwise) std::swap(index[0], index[2]);
    return index;
  };
  for (const ir::Store& store : group.stores)
    stores.push_back({store.slot, substitute(store.offset, in_group(sums)), substitute(store.value, in_group(sums))});

  ir::Shape filter(product.b.shape.begin() + 2, product.b.shape.end());
  filter.back() = product.depth();
  b = {product.b.strides[0].is(0) ? 1 : sums[0], ir::product(filter), sums[2]};
  const ir::Index at = in_group(b);
  ir::Index index = ir::unflatten(at[1], filter);
  index.insert(index.begin(), {at[0], at[2]});
  weight = ir::weight_at(group, index);

  const bool varies =
      weight.has(ir::Op::symbol) || b[0].has(ir::Op::symbol) || b[1].has(ir::Op::symbol) || b[2].has(ir::Op::symbol);
  if (group.slots[product.b.slot].constant && !product.packing && !varies)
    constant_layout = to_string(b) + to_string(weight);
}

}  // namespace stoker::cpu
