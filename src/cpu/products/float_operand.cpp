#include "cpu/products/float_operand.h"

#include "plan/arena.h"
#include "plan/sizes.h"

namespace stoker::cpu {

FloatOperand::FloatOperand(const ir::Group& group, const ir::View& view, size_t& workspace_bytes) : view_(view) {
  if (group.slots[view.slot].dtype == DType::f32 && (view.strides.back().is(1) || view.shape.back().is(1))) return;
  view_ = {.slot = static_cast<int>(group.slots.size()), .shape = view.shape};
  for (size_t axis = 0; axis < view.shape.size(); ++axis)
    view_.strides.push_back(ir::product(std::span(view.shape).subspan(axis + 1)));

  const ir::Expr count = ir::product(view.shape);
  const ir::Index at = ir::indices_of(view.shape);
  ir::Group copying{.slots = group.slots,
                    .domain = view.shape,
                    .stores = {{view_.slot, view_.offset_of(at), cast(group.at(view, at), DType::f32)}}};
  copying.slots.push_back({.dtype = DType::f32, .count = count});
  copy_ = compile_routine(copying);

  constexpr int64_t kLargestVaryingCopy = int64_t{1} << 29;
  if (!count.integer() && count.bounds().high >= kLargestVaryingCopy) return;
  workspace_offset_ = workspace_bytes;
  workspace_bytes += plan::aligned(plan::most_bytes({.dtype = DType::f32, .count = count}));
}

FloatOperand::Sized FloatOperand::fetch(const plan::Arguments& arguments) const {
  Sized sized{.shape = plan::evaluate_all(view_.shape, arguments.symbols),
              .strides = plan::evaluate_all(view_.strides, arguments.symbols)};
  if (!copy_) {
    sized.first =
        static_cast<const float*>(arguments.slots[view_.slot]) + ir::evaluate(view_.offset, arguments.symbols);
    return sized;
  }
  if (!workspace_offset_) sized.copy.resize(element_count(sized.shape));
  std::vector<void*> slots(arguments.slots.begin(), arguments.slots.end());
  slots.push_back(workspace_offset_ ? static_cast<std::byte*>(arguments.workspace) + *workspace_offset_
                                    : static_cast<void*>(sized.copy.data()));
  run_routine(*copy_, slots, arguments.symbols);
  sized.first = static_cast<const float*>(slots.back());
  return sized;
}

}  // namespace stoker::cpu
