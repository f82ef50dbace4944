#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/dtype.h"

namespace stoker::plan {

/// Random elements to time tactics on: normally distributed reals, or zeros and ones. Tensor cores draw less power on
/// zeros, and so run faster than they ever will in use.
std::vector<std::byte> sample_data(DType dtype, int64_t count);

}  // namespace stoker::plan
