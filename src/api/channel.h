// The ways from the library to a program's callbacks.
#pragma once

#include <memory>
#include <utility>

#include "base/log.h"
#include "stoker/callbacks.h"

namespace stoker {

class Watch {
 public:
  Watch() = default;
  explicit Watch(Watched& callback);

  bool is_alive() const { return !token_.expired(); }

 private:
  std::weak_ptr<void> token_;
};

namespace api {

/// A pointer to a callback, which turns null when the callback is destroyed.
template <class T>
class Callback {
 public:
  Callback() = default;
  explicit Callback(T* callback) : callback_(callback), watch_(callback ? Watch(*callback) : Watch()) {}

  T* get() const { return watch_.is_alive() ? callback_ : nullptr; }

 private:
  T* callback_ = nullptr;
  Watch watch_;
};

/// Where an object's messages go: to a logger, and its errors to a recorder as well.
class Channel {
 public:
  explicit Channel(nvinfer1::ILogger& logger) : Channel(Callback(&logger), nullptr) { set_latest_logger(logger); }

  /// For what has no object of its own, such as the registry of plugins. Null if it has been destroyed.
  static nvinfer1::ILogger* latest_logger();
  static void set_latest_logger(nvinfer1::ILogger& logger);

  /// For an object that this one makes. It starts with the same recorder.
  Channel branch() const { return {logger_, recorder()}; }

  const Log& log() const { return log_; }
  nvinfer1::ILogger* logger() const { return logger_.get(); }
  nvinfer1::IErrorRecorder* recorder() const;
  void set_recorder(nvinfer1::IErrorRecorder* recorder);

 private:
  class Reference;

  Channel(const Callback<nvinfer1::ILogger>& logger, nvinfer1::IErrorRecorder* recorder);

  Callback<nvinfer1::ILogger> logger_;
  std::shared_ptr<Reference> recorder_;  ///< Shared with the log and its copies.
  Log log_;
};

/// The part of an interface that stoker::Recorded declares.
template <class Face>
class WithChannel : public Face {
 public:
  explicit WithChannel(Channel channel) : channel_(std::move(channel)) {}

  const Channel& channel() const { return channel_; }
  const Log& log() const { return channel_.log(); }

  void setErrorRecorder(nvinfer1::IErrorRecorder* recorder) noexcept override { channel_.set_recorder(recorder); }
  nvinfer1::IErrorRecorder* getErrorRecorder() const noexcept override { return channel_.recorder(); }

 private:
  Channel channel_;
};

}  // namespace api
}  // namespace stoker
