#include "api/channel.h"

#include <mutex>
#include <string>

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

IErrorRecorder* Channel::recorder() const { return recorder_->get(); }

void Channel::set_recorder(IErrorRecorder* recorder) { recorder_->reset(recorder); }

}  // namespace api
}  // namespace stoker
