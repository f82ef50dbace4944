// stoker-nvrtc: compiles kernels for the builder that started it.
#include <malloc.h>

#include <cstdlib>

#include "cuda/runtime/nvrtc_workers.h"

int main() {
  // Memory that one compile frees is kept for the next, which would otherwise spend a tenth of its time on page faults.
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  stoker::os::serve(stoker::cuda::answer_nvrtc_request);
  std::_Exit(EXIT_SUCCESS);  // The builder is waiting, and nothing needs NVRTC to tidy up.
}
