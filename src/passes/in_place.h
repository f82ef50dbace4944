// Lets a scatter write into the memory that its data lies in, where scheduling gave it a copy.
#pragma once

#include <span>

#include "ir/graph.h"
#include "ir/program.h"
#include "passes/pipeline.h"

namespace stoker::passes {

/// Turns a scatter into a transposed tensor into one into that tensor itself, as exporters write `x[:, :, k] = y`.
void scatter_untransposed(ir::Graph& graph);

/// Drops each whole copy of a scatter's data or result whose source is not needed any more. The input of an alias
/// counts as such a source, and is left holding the output: no step writes that output's own buffer, if the program
/// reads the input.
void update_in_place(ir::Program& program, std::span<const Alias> aliases, const Log& log);

}  // namespace stoker::passes
