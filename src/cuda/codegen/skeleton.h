// The kernel around a plain Group's expressions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cuda/kernel_spec.h"

namespace stoker::cuda {

/// How a Group is dealt out to threads. An item is a vector of positions; a team of threads works on each item.
///
/// | kernel           | vector_axis      | team |
/// |------------------|------------------|------|
/// | pointwise        | of the domain    | 1    |
/// | column reduction | of the domain    | > 1  |
/// | row reduction    | none: the terms' | any  |
struct Schedule {
  std::optional<int> vector_axis;
  int width = 1;  ///< It divides the axis, or the number of terms.
  int team = 1;   ///< The threads that share out the terms of each reduce.
  int items = 1;  ///< In one block.
  int tile_axis = 0;
  int tile = 1;  ///< Neighbours along `tile_axis` that one thread computes, sharing their loads. It divides the axis.

  std::string name() const;
};

/// Whether the Group's reduces are the same along its last axis, as a norm's are.
bool has_rows(const ir::Group& group);

/// The reduces that a team shares out, inner ones first.
std::vector<ir::Expr> shared_reduces(const ir::Group& group);

KernelSpec generate_kernel(const ir::Group& group, const Schedule& schedule);

}  // namespace stoker::cuda
