#include "api/boundary.h"

#include <memory>
#include <mutex>
#include <new>

#include "NvInferVersion.h"

namespace stoker {

/// Calls a logger, unless it has been destroyed.
class LoggerLink {
 public:
  explicit LoggerLink(nvinfer1::ILogger& logger) : logger_(&logger) {
    // The token is made on first use, so that a global logger needs no constructor to have run.
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    std::shared_ptr<void>& token = logger.lifetime_.token_;
    if (!token) token = std::make_shared<char>();
    alive_ = token;
  }

  void operator()(Severity severity, const std::string& message) const {
    if (!alive_.expired()) logger_->log(static_cast<nvinfer1::ILogger::Severity>(severity), message.c_str());
  }

 private:
  nvinfer1::ILogger* logger_;
  std::weak_ptr<void> alive_;
};

namespace api {

Log log_to(nvinfer1::ILogger& logger) { return Log(LoggerLink(logger)); }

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

}  // namespace api
}  // namespace stoker

int32_t getInferLibVersion() noexcept { return NV_TENSORRT_VERSION; }
