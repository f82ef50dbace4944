#pragma once

#include <cstddef>

#include "ir/program.h"
#include "plan/device.h"
#include "plan/sizes.h"

namespace stoker::cpu {

/// A View in one run: its symbols and its address are known.
struct SizedView {
  void* first;
  Extents shape;
  Extents strides;

  SizedView(const ir::Group& group, const ir::View& view, const plan::Arguments& arguments)
      : first(static_cast<std::byte*>(arguments.slots[view.slot]) +
              ir::evaluate(view.offset, arguments.symbols) * size_of(group.slots[view.slot].dtype)),
        shape(plan::evaluate_all(view.shape, arguments.symbols)),
        strides(plan::evaluate_all(view.strides, arguments.symbols)) {}
};

}  // namespace stoker::cpu
