// The interfaces that a program implements, for the library to call.
#pragma once

#include <cstdint>
#include <memory>

#include "stoker/types.h"

namespace stoker {

class LoggerLink;

/// Lets the library see that a logger has been destroyed. A copy starts a life of its own.
class Lifetime {
 public:
  Lifetime() = default;
  Lifetime(const Lifetime& /*other*/) noexcept {}
  Lifetime& operator=(const Lifetime& /*other*/) noexcept { return *this; }  // NOLINT(*-self-assignment)
  ~Lifetime() = default;

 private:
  friend class LoggerLink;
  std::shared_ptr<void> token_;
};

}  // namespace stoker

namespace nvinfer1 {

/// Hears why a call failed, and what the library is doing. It may be called from several threads at once. It may be
/// destroyed before the objects that were made with it; their messages are then dropped.
class ILogger {
 public:
  enum class Severity : int32_t { kINTERNAL_ERROR = 0, kERROR = 1, kWARNING = 2, kINFO = 3, kVERBOSE = 4 };

  virtual ~ILogger() = default;
  virtual void log(Severity severity, const AsciiChar* msg) noexcept = 0;

 private:
  friend class stoker::LoggerLink;
  stoker::Lifetime lifetime_;
};

/// Hears the time of each step of a run. A step may stand for several fused layers.
class IProfiler {
 public:
  virtual ~IProfiler() = default;
  virtual void reportLayerTime(const char* layerName, float ms) noexcept = 0;
};

/// Supplies the memory of an output whose shape depends on data. In each run it is asked for memory, and then told the
/// shape, before enqueueV3 returns and before the output is written. Override either function that reallocates.
class IOutputAllocator {
 public:
  virtual ~IOutputAllocator() = default;

  /// Returns device memory of at least `size` bytes, or null to fail the run. `currentMemory` is the tensor's address.
  virtual void* reallocateOutputAsync(const char* tensorName, void* currentMemory, uint64_t size, uint64_t alignment,
                                      cudaStream_t /*stream*/) noexcept {
    return reallocateOutput(tensorName, currentMemory, size, alignment);
  }
  virtual void* reallocateOutput(const char* /*tensorName*/, void* /*currentMemory*/, uint64_t /*size*/,
                                 uint64_t /*alignment*/) noexcept {
    return nullptr;
  }
  virtual void notifyShape(const char* tensorName, const Dims& dims) noexcept = 0;
};

/// Follows a build, from one thread at a time. Every phase that starts also finishes, even if the build fails.
class IProgressMonitor {
 public:
  virtual ~IProgressMonitor() = default;

  /// Phases do not nest, so `parentPhase` is null.
  virtual void phaseStart(const char* phaseName, const char* parentPhase, int32_t nbSteps) noexcept = 0;
  /// Steps count from 0. Returning false cancels the build.
  virtual bool stepComplete(const char* phaseName, int32_t step) noexcept = 0;
  virtual void phaseFinish(const char* phaseName) noexcept = 0;
};

}  // namespace nvinfer1
