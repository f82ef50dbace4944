// NVRTC parses under one lock for the whole process, and that is a quarter of its work. So compiles that overlap go to
// processes of their own, which run the program stoker-nvrtc.
#pragma once

#include <memory>

#include "base/worker.h"
#include "cuda/runtime/nvrtc.h"

namespace stoker::cuda {

/// As `run_nvrtc`, which it falls back to if a worker cannot be started, dies, or is of another release.
Compiled run_nvrtc_concurrently(const std::string& source, const std::string& file_name, CodeTarget target);

/// As `run_nvrtc`, in this worker. Throws if it does not answer with an image.
Compiled run_nvrtc_in(const os::Worker& worker, const std::string& source, const std::string& file_name,
                      CodeTarget target);

/// A worker that uses the same NVRTC as this process.
std::unique_ptr<os::Worker> start_nvrtc_worker();

/// The worker's side.
os::Message answer_nvrtc_request(const os::Message& request);

}  // namespace stoker::cuda
