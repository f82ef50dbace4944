#pragma once

#include "ir/program.h"

namespace stoker::engine {

/// Throws if what the program computes at load, from constants alone, is out of all proportion to its weights. A few
/// bytes of a model can ask for any amount.
void check_folding(const ir::Program& program);

}  // namespace stoker::engine
