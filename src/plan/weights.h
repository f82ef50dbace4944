#pragma once

#include <span>
#include <vector>

#include "plan/contest.h"

namespace stoker::plan {

inline bool is_weight(const ir::Buffer& buffer) {
  return buffer.kind == ir::Buffer::Kind::constant || buffer.kind == ir::Buffer::Kind::prepared;
}

/// Uploads the jobs' constants and runs their setup, once for each key. Returns the memory of each job's buffers: null
/// for all but the constant and prepared buffers that steps read. What only setup needs is freed.
std::vector<std::vector<Memory>> prepare_weights(Device& device, std::span<const Job> jobs, const Contests& contests);

}  // namespace stoker::plan
