#include "api/channel.h"

#include <mutex>
#include <string>

#include "stoker/plugins/registry.h"

namespace stoker {

using nvinfer1::IErrorRecorder;
using nvinfer1::ILogger;

Watch::Watch(Watched& callback) {
  // The token is made on first use, so that a global callback needs no constructor to have run.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (!callback.token_) callback.token_ = std::make_shared<char>();
  token_ = callback.token_;
}

namespace api {

/// One count on a recorder.
class Channel::Reference : Interface {
 public:
  ~Reference() { reset(nullptr); }

  IErrorRecorder* get() const { return recorder_.get(); }
  void reset(IErrorRecorder* recorder) {
    if (recorder) recorder->incRefCount();
    if (IErrorRecorder* old = std::exchange(recorder_, Callback(recorder)).get()) old->decRefCount();
  }

 private:
  Callback<IErrorRecorder> recorder_;
};

Channel::Channel(const Callback<ILogger>& logger, IErrorRecorder* recorder)
    : logger_(logger),
      recorder_(std::make_shared<Reference>()),
      log_([logger, reference = recorder_](Severity severity, const std::string& message) {
        if (ILogger* alive = logger.get()) alive->log(static_cast<ILogger::Severity>(severity), message.c_str());
        if (IErrorRecorder* alive = reference->get(); alive && severity == Severity::error)
          alive->reportError(nvinfer1::ErrorCode::kUNSPECIFIED_ERROR,
                             message.substr(0, IErrorRecorder::kMAX_DESC_LENGTH).c_str());
      }) {
  set_recorder(recorder);
}

namespace {

struct LatestLogger {
  std::mutex mutex;
  Callback<ILogger> logger;
};

/// Never destroyed, as plugin libraries log while the process ends.
LatestLogger& latest() {
  static auto* const instance = new LatestLogger;
  return *instance;
}

}  // namespace

ILogger* Channel::latest_logger() {
  const std::lock_guard lock(latest().mutex);
  return latest().logger.get();
}

void Channel::set_latest_logger(ILogger& logger) {
  if (&logger == getLogger()) return;  // it would pass its messages to itself
  const std::lock_guard lock(latest().mutex);
  latest().logger = Callback(&logger);
}

IErrorRecorder* Channel::recorder() const { return recorder_->get(); }

void Channel::set_recorder(IErrorRecorder* recorder) { recorder_->reset(recorder); }

}  // namespace api
}  // namespace stoker
