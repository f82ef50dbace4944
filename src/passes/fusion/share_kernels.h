#pragma once

#include "ir/program.h"

namespace stoker::passes {

/// The layers of a quantised model differ in their scales. Where Groups are the same but for such factors, the factors
/// move to constant buffers, so that one kernel is compiled and tuned for them all.
void share_kernels(ir::Program& program);

}  // namespace stoker::passes
