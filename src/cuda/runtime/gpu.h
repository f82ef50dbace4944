#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cuda/runtime/driver.h"
#include "ir/target.h"

namespace stoker::cuda {

constexpr int kOldestArchitecture = 75;

/// An object of the driver's or a library's, destroyed with its last owner.
using Handle = std::shared_ptr<void>;

/// While any thread captures a stream, CUDA may refuse this one's calls that allocate or free, and spoil that capture.
/// This lets them through while it lives.
class RelaxedCapture {
 public:
  RelaxedCapture() { driver().cuThreadExchangeStreamCaptureMode.status(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { driver().cuThreadExchangeStreamCaptureMode.status(&mode_); }

 private:
  cu::CaptureMode mode_ = cu::kRelaxedCapture;
};

/// A GPU's primary context: the one that the CUDA runtime uses, so that its pointers and streams work here. Like the
/// runtime, Stoker keeps it until the process ends.
class Context {
 public:
  /// Makes the context the calling thread's while it lives.
  class Scope {
   public:
    explicit Scope(Context context);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    bool pushed_ = false;
  };

  explicit Context(int device) { driver().cuDevicePrimaryCtxRetain(&handle_, device); }

  /// Calls `create(&object, arguments...)`, and sees to it that `destroy(object)` follows.
  template <class Create, class... Arguments>
  Handle own(const Entry<void*>& destroy, const Create& create, Arguments... arguments) const {
    const Scope scope(*this);
    void* object = nullptr;
    create(&object, arguments...);
    return {object, [context = *this, &destroy](void* owned) {
              const Scope scope(context);
              const RelaxedCapture relaxed;
              destroy.status(owned);  // It fails only if the context is lost, and the object with it.
            }};
  }

 private:
  void* handle_ = nullptr;
};

/// A stream that does not wait for the null stream.
Handle make_stream(Context context);

struct Gpu {
  int ordinal = 0;
  std::string name;
  ir::Target target;
  int driver_version = 0;
  Context context;
  bool reads_pageable_memory = false;  ///< Whether any host address works in its kernels.
};

/// Throws the reason why the driver cannot be used.
void start_driver();

/// Throws the reason why the GPU cannot be used. Without an ordinal it is the calling thread's current GPU, or GPU 0.
Gpu open_gpu(std::optional<int> ordinal);

int attribute_of(const Gpu& gpu, cu::DeviceAttribute which);

}  // namespace stoker::cuda
