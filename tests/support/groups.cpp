#include "support/groups.h"

#include "ir/levels.h"

namespace stoker::test {
namespace {

DType weight_type(DType dtype) { return dtype == DType::u8 ? DType::i8 : dtype; }

}  // namespace

int add_slot(ir::Group& group, DType dtype, const ir::Expr& count, bool constant) {
  const int slot = static_cast<int>(group.slots.size());
  group.slots.push_back({slot, dtype, count, constant});
  return slot;
}

ir::View add_tensor(ir::Group& group, DType dtype, const ir::Shape& shape, bool constant) {
  ir::View view{.slot = add_slot(group, dtype, ir::product(shape), constant), .shape = shape};
  for (size_t axis = 0; axis < shape.size(); ++axis)
    view.strides.push_back(ir::product(std::span(shape).subspan(axis + 1)));
  return view;
}

ir::Expr add_input(ir::Group& group, DType dtype) {
  return group.at(add_tensor(group, dtype, group.domain), ir::indices_of(group.domain));
}

int add_output(ir::Group& group, DType dtype, const ir::Expr& value) {
  const ir::View view = add_tensor(group, dtype, group.domain);
  group.stores.push_back({view.slot, view.offset_of(ir::indices_of(group.domain)), value});
  return view.slot;
}

ir::Group matmul_group(DType dtype, const ir::Expr& batch, const ir::Expr& rows, const ir::Expr& columns,
                       const ir::Expr& depth) {
  ir::Group group{.domain = {batch, rows, columns}};
  group.call = ir::Product{add_tensor(group, dtype, {batch, rows, depth}),
                           add_tensor(group, weight_type(dtype), {batch, columns, depth}, /*constant=*/true)};
  return group;
}

ir::Group conv_group(DType dtype, const ir::Shape& input, int64_t filters, const ir::Window& window, int64_t groups) {
  ir::Expr pixels = input[0];
  ir::Shape filter{groups, filters / groups};
  for (size_t axis = 0; axis < window.size(); ++axis) {
    pixels = pixels * window[axis].output_extent(input[axis + 1]);
    filter.emplace_back(window[axis].size);
  }
  filter.push_back(input.back() / groups);
  ir::Group group{.domain = {groups, pixels, filters / groups}};
  group.call = ir::Product{add_tensor(group, dtype, input),
                           add_tensor(group, weight_type(dtype), filter, /*constant=*/true), window};
  return group;
}

ir::Group requantised(ir::Group group) {
  const DType dtype = group.slots[0].dtype;
  const auto for_column = [&] {
    const ir::View view = add_tensor(group, DType::i32, {group.domain[2]}, /*constant=*/true);
    return cast(group.at(view, ir::Index{ir::index(2, group.domain[2])}), DType::f32);
  };
  const ir::Expr scaled = ir::accumulator() * ir::real(is_real(dtype) ? 4 : 0x1p-10) + for_column();
  const ir::Expr steps = scaled - for_column() * ir::real(0.5) + cast(add_input(group, dtype), DType::f32);
  add_output(group, dtype, quantised(steps, dtype));
  add_output(group, DType::i8, quantised(steps, DType::i8, 3));
  return group;
}

}  // namespace stoker::test
