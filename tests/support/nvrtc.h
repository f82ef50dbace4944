#pragma once

#include "base/error.h"
#include "cuda/runtime/nvrtc.h"

namespace stoker::test {

/// Tests that compile kernels are skipped without it. A suite that calls this links stoker_cuda.
inline bool has_nvrtc() {
  try {
    return cuda::nvrtc_version() != 0;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace stoker::test
