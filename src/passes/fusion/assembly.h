#pragma once

#include <vector>

#include "ir/program.h"

namespace stoker::passes {

/// A Group whose loads, views and stores name the program's buffers, and not yet slots.
struct Draft {
  ir::Group group;
  bool is_setup = false;
  bool has_rows = false;  ///< The last axis is the one that its reduces are the same along.
};

ir::Buffer constant_buffer(std::vector<float> values);

/// Numbers the draft's slots, merges axes that it can run through as one, and adds it to the program.
void assemble(Draft draft, ir::Program& program);

}  // namespace stoker::passes
