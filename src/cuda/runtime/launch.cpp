#include "cuda/runtime/launch.h"

#include <algorithm>
#include <bit>

#include "base/error.h"

namespace stoker::cuda {
namespace {

void check_range(const char* what, int64_t value, int64_t least, int64_t most) {
  STOKER_CHECK(value >= least && value <= most, "cannot launch a kernel: {} is {}, and must be from {} to {}", what,
               value, least, most);
}

void check_multiple(const char* what, uint64_t value, uint64_t unit) {
  STOKER_CHECK(value % unit == 0, "cannot launch a kernel: {} is {}, and must be a multiple of {}", what, value, unit);
}

void check_box(const TensorView& view) {
  const TensorMapSpec& spec = view.spec;
  const int row_bytes = static_cast<int>(view.box[0]) * view.element_bytes;
  check_multiple("the width of a tensor map's box in bytes", row_bytes, 16);
  if (spec.swizzle_bytes != 0) check_range("the width of a swizzled box in bytes", row_bytes, 16, spec.swizzle_bytes);
  for (int axis = 0; axis < spec.box.size(); ++axis)
    check_range("an extent of a tensor map's box", view.box[axis], 1, view.im2col() && axis == 1 ? 1024 : 256);
  for (const int step : spec.steps) check_range("a tensor map's step", step, 1, 8);
  if (!view.im2col()) return;
  const int reach = view.rank == 3 ? 1 << 15 : view.rank == 4 ? 1 << 7 : 1 << 4;
  for (const auto* corner : {&spec.lower_corner, &spec.upper_corner}) {
    check_range("the rank of an im2col corner", std::ssize(*corner), view.rank - 2, view.rank - 2);
    for (const int offset : *corner) check_range("an im2col corner", offset, -reach, reach - 1);
  }
}

TensorView evaluate_map(const TensorMapSpec& spec, const ir::Group& group, const plan::Arguments& arguments) {
  TensorView view{.spec = spec,
                  .element_bytes = size_of(group.slots[spec.slot].dtype),
                  .rank = static_cast<int>(spec.extents.size())};
  const auto bytes = [&](const ir::Expr& elements) {
    return ir::evaluate(elements, arguments.symbols) * view.element_bytes;
  };
  check_range("a tensor map's rank", view.rank, 1, kMostTensorAxes);
  const int box_rank = view.im2col() ? 2 : view.rank;
  check_range("the rank of a tensor map's box", std::ssize(spec.box), box_rank, box_rank);
  for (int axis = 0; axis < box_rank; ++axis) view.box[axis] = ir::evaluate(spec.box[axis], arguments.symbols);
  check_box(view);

  view.base = static_cast<std::byte*>(arguments.slots[spec.slot]) + bytes(spec.offset);
  check_multiple("a tensor map's address", std::bit_cast<uintptr_t>(view.base), 16);
  for (int axis = 0; axis < view.rank; ++axis) {
    const int64_t extent = ir::evaluate(spec.extents[axis], arguments.symbols);
    const int64_t stride = axis == 0 ? view.element_bytes : bytes(spec.strides.at(axis - 1));
    check_range("a tensor map's extent", extent, 1, int64_t{1} << 32);
    check_range("a tensor map's stride in bytes", stride, 0, (int64_t{1} << 40) - 1);
    if (axis > 0) check_multiple("a tensor map's stride in bytes", stride, 16);
    view.extents[axis] = extent;
    view.stride_bytes[axis] = stride;
    view.steps[axis] = spec.steps.empty() ? 1 : spec.steps.at(axis);
  }
  return view;
}

}  // namespace

std::vector<ArgumentBlock> Launch::pack(const std::function<ArgumentBlock(const TensorView&)>& encode) const {
  std::vector<ArgumentBlock> blocks;
  for (const TensorMapSpec& map : spec.tensor_maps) blocks.push_back(encode(evaluate_map(map, group, arguments)));

  size_t count = 0;
  const auto append = [&](auto word) {
    const size_t position = count++ % ArgumentBlock().words.size();
    if (position == 0) blocks.emplace_back();
    blocks.back().words[position] = std::bit_cast<uint64_t>(word);
  };
  for (void* address : arguments.slots) append(address);
  append(arguments.workspace);
  append(uint64_t{arguments.backwards});
  STOKER_CHECK(symbol_count <= arguments.symbols.size(), "a kernel uses {} symbols, and was given {}", symbol_count,
               arguments.symbols.size());
  for (const int64_t value : arguments.symbols.first(symbol_count)) append(value);
  return blocks;
}

std::array<unsigned, 3> evaluate_grid(const KernelSpec& spec, std::span<const int64_t> symbols) {
  check_range("the number of threads in a block", spec.threads, 1, 1024);
  std::array<unsigned, 3> grid{};
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t extent = ir::evaluate(spec.grid[axis], symbols);
    check_range("an extent of the grid", extent, 0, axis == 0 ? INT32_MAX : UINT16_MAX);
    check_multiple("an extent of a grid of clusters", extent, spec.cluster[axis]);
    grid[axis] = extent;
  }
  return grid;
}

}  // namespace stoker::cuda
