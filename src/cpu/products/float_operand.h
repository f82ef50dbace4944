#pragma once

#include <optional>

#include "cpu/interpreter/routine.h"
#include "plan/device.h"

namespace stoker::cpu {

/// An operand as the inner loops read it: f32, with its last axis contiguous. Any other is copied first.
class FloatOperand {
 public:
  /// The operand in one run.
  struct Sized {
    const float* first = nullptr;
    Extents shape;
    Extents strides;
    std::vector<float> copy;  ///< If nothing bounds its size, so that the workspace has no room for it.
  };

  /// A copy lies in the workspace, whose size this adds to.
  FloatOperand(const ir::Group& group, const ir::View& view, size_t& workspace_bytes);

  Sized fetch(const plan::Arguments& arguments) const;

 private:
  ir::View view_;
  std::optional<Routine> copy_;
  std::optional<size_t> workspace_offset_;
};

}  // namespace stoker::cpu
