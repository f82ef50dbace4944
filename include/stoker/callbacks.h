// The interfaces that a program implements, for the library to call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "stoker/types.h"

namespace stoker {

class Watch;

/// Lets the library see that an object has been destroyed, and use it no more. A copy starts a life of its own.
class Watched {
 protected:
  Watched() = default;
  Watched(const Watched& /*other*/) noexcept {}
  Watched& operator=(const Watched& /*other*/) noexcept { return *this; }  // NOLINT(*-self-assignment)
  ~Watched() = default;

 private:
  friend class Watch;
  std::shared_ptr<void> token_;
};

}  // namespace stoker

namespace nvinfer1 {

enum class APILanguage : int32_t { kCPP = 0, kPYTHON = 1 };

class InterfaceInfo {
 public:
  const char* kind;
  int32_t major;
  int32_t minor;
};

/// An interface that can say which one it is.
class IVersionedInterface {
 public:
  virtual ~IVersionedInterface() = default;
  virtual InterfaceInfo getInterfaceInfo() const noexcept = 0;
  virtual APILanguage getAPILanguage() const noexcept { return APILanguage::kCPP; }
};

/// Hears why a call failed, and what the library is doing. It may be called from several threads at once. It may be
/// destroyed before the objects that were made with it; their messages are then dropped.
class ILogger : public stoker::Watched {
 public:
  enum class Severity : int32_t { kINTERNAL_ERROR = 0, kERROR = 1, kWARNING = 2, kINFO = 3, kVERBOSE = 4 };

  virtual ~ILogger() = default;
  virtual void log(Severity severity, const AsciiChar* msg) noexcept = 0;
};

enum class ErrorCode : int32_t {
  kSUCCESS = 0,
  kUNSPECIFIED_ERROR = 1,
  kINTERNAL_ERROR = 2,
  kINVALID_ARGUMENT = 3,
  kINVALID_CONFIG = 4,
  kFAILED_ALLOCATION = 5,
  kFAILED_INITIALIZATION = 6,
  kFAILED_EXECUTION = 7,
  kFAILED_COMPUTATION = 8,
  kINVALID_STATE = 9,
  kUNSUPPORTED_STATE = 10,
};

/// Hears each error that the logger does, of the object that it is set on and of those made from that one afterwards.
/// The code is always kUNSPECIFIED_ERROR: the description gives the cause. Each object holds one reference.
class IErrorRecorder : public IVersionedInterface, public stoker::Watched {
 public:
  using ErrorDesc = const char*;
  using RefCount = int32_t;
  static constexpr std::size_t kMAX_DESC_LENGTH = 127;  ///< The logger gets the whole text.

  InterfaceInfo getInterfaceInfo() const noexcept override { return {"IErrorRecorder", 1, 0}; }

  virtual int32_t getNbErrors() const noexcept = 0;
  virtual ErrorCode getErrorCode(int32_t errorIdx) const noexcept = 0;
  virtual ErrorDesc getErrorDesc(int32_t errorIdx) const noexcept = 0;
  virtual bool hasOverflowed() const noexcept = 0;
  virtual void clear() noexcept = 0;

  /// The result is not used: a call that reports an error has failed.
  virtual bool reportError(ErrorCode val, ErrorDesc desc) noexcept = 0;
  virtual RefCount incRefCount() noexcept = 0;
  virtual RefCount decRefCount() noexcept = 0;
};

enum class AllocatorFlag : int32_t { kRESIZABLE = 0 };
using AllocatorFlags = uint32_t;

/// Supplies the device memory of weights, contexts and builds, from any thread. On the CPU device that is host memory.
/// The library calls the two functions that take a stream, with the null stream.
class IGpuAllocator : public IVersionedInterface, public stoker::Watched {
 public:
  InterfaceInfo getInterfaceInfo() const noexcept override { return {"IGpuAllocator", 1, 0}; }

  /// Null fails the call that needed the memory.
  virtual void* allocate(uint64_t size, uint64_t alignment, AllocatorFlags flags) noexcept = 0;
  virtual bool deallocate(void* memory) noexcept = 0;
  /// Never called.
  virtual void* reallocate(void* /*baseAddr*/, uint64_t /*alignment*/, uint64_t /*newSize*/) noexcept {
    return nullptr;
  }

  virtual void* allocateAsync(uint64_t size, uint64_t alignment, AllocatorFlags flags,
                              cudaStream_t /*stream*/) noexcept {
    return allocate(size, alignment, flags);
  }
  virtual bool deallocateAsync(void* memory, cudaStream_t /*stream*/) noexcept { return deallocate(memory); }
};

/// The same, for an allocator that defines only the functions that take a stream.
class IGpuAsyncAllocator : public IGpuAllocator {
 public:
  void* allocateAsync(uint64_t size, uint64_t alignment, AllocatorFlags flags,
                      cudaStream_t stream) noexcept override = 0;
  bool deallocateAsync(void* memory, cudaStream_t stream) noexcept override = 0;

  void* allocate(uint64_t size, uint64_t alignment, AllocatorFlags flags) noexcept override {
    return allocateAsync(size, alignment, flags, nullptr);
  }
  bool deallocate(void* memory) noexcept override { return deallocateAsync(memory, nullptr); }
};

/// Hears the time of each step of a run. A step may stand for several fused layers.
class IProfiler : public stoker::Watched {
 public:
  virtual ~IProfiler() = default;
  virtual void reportLayerTime(const char* layerName, float ms) noexcept = 0;
};

/// Supplies the memory of an output whose shape depends on data. In each run it is asked for memory, and then told the
/// shape, before enqueueV3 returns and before the output is written. Override either function that reallocates.
class IOutputAllocator : public IVersionedInterface, public stoker::Watched {
 public:
  InterfaceInfo getInterfaceInfo() const noexcept override { return {"IOutputAllocator", 1, 0}; }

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
class IProgressMonitor : public IVersionedInterface, public stoker::Watched {
 public:
  InterfaceInfo getInterfaceInfo() const noexcept override { return {"IProgressMonitor", 1, 0}; }

  /// Phases do not nest, so `parentPhase` is null.
  virtual void phaseStart(const char* phaseName, const char* parentPhase, int32_t nbSteps) noexcept = 0;
  /// Steps count from 0. Returning false cancels the build.
  virtual bool stepComplete(const char* phaseName, int32_t step) noexcept = 0;
  virtual void phaseFinish(const char* phaseName) noexcept = 0;
};

}  // namespace nvinfer1
