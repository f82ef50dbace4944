#include "api/boundary.h"

#include <new>

#include "NvInferVersion.h"

namespace stoker::api {

Log log_to(nvinfer1::ILogger& logger) { return Channel(logger).log(); }

void report_failure(const Log& log, const char* call) noexcept {
  try {
    try {
      throw;
    } catch (const std::bad_alloc&) {
      log(Severity::error, "{}: the host is out of memory", call);
    } catch (const std::exception& failure) {
      log(Severity::error, "{}: {}", call, failure.what());
    }
  } catch (...) {
    // Not even a message could be made. The call's result still says that it failed.
  }
}

}  // namespace stoker::api

int32_t getInferLibVersion() noexcept { return NV_TENSORRT_VERSION; }
int32_t getInferLibMajorVersion() noexcept { return NV_TENSORRT_MAJOR; }
int32_t getInferLibMinorVersion() noexcept { return NV_TENSORRT_MINOR; }
int32_t getInferLibPatchVersion() noexcept { return NV_TENSORRT_PATCH; }
int32_t getInferLibBuildVersion() noexcept { return NV_TENSORRT_BUILD; }
