// Memory, streams and events on an engine's device, for programs that have no CUDA toolkit or that serve both devices.
#pragma once

#include <cstddef>

#include "stoker/builder.h"
#include "stoker/runtime.h"
#include "stoker/types.h"

namespace stoker {

/// Memory that is freed when this is deleted.
class IBuffer : Interface {
 public:
  virtual ~IBuffer() = default;
  virtual void* data() const noexcept = 0;
};

/// A point in a stream's work.
class IEvent : Interface {
 public:
  virtual ~IEvent() = default;

  /// Returns when the work before the event is complete.
  virtual bool synchronize() const noexcept = 0;
  /// Both events must be complete. NaN on failure.
  virtual double getMillisecondsSince(const IEvent& start) const noexcept = 0;
};

/// A queue of work. On the CPU, work is done before its call returns.
class IStream : Interface {
 public:
  virtual ~IStream() = default;

  /// What enqueueV3 takes.
  virtual cudaStream_t get() const noexcept = 0;
  /// Either address may be the host's or the device's. The call is done with host memory when it returns, unless that
  /// is pinned.
  virtual bool copy(void* to, const void* from, std::size_t bytes) noexcept = 0;
  /// Moves the event to the end of the work given so far.
  virtual bool record(IEvent& event) noexcept = 0;
  /// Work given from now on starts after the event.
  virtual bool waitFor(const IEvent& event) noexcept = 0;
  virtual bool synchronize() noexcept = 0;
};

class IDevice : Interface {
 public:
  virtual ~IDevice() = default;

  virtual const char* getDescription() const noexcept = 0;
  virtual bool isGpu() const noexcept = 0;
  /// CUDA's number for the GPU. -1 for the CPU, and for a target that is not there.
  virtual int32_t getOrdinal() const noexcept = 0;

  virtual IBuffer* allocate(std::size_t bytes) noexcept = 0;
  /// Host memory that IStream::copy reads and writes without waiting.
  virtual IBuffer* allocatePinned(std::size_t bytes) noexcept = 0;
  virtual IStream* createStream() noexcept = 0;
  /// The host sleeps while it waits for an event that is `blocking`, and otherwise spins.
  virtual IEvent* createEvent(bool blocking = false) noexcept = 0;
};

/// The device that the engine runs on.
STOKER_API IDevice* openDevice(const nvinfer1::ICudaEngine& engine) noexcept;
/// The device that a build with this configuration would be for.
STOKER_API IDevice* openDevice(nvinfer1::IBuilderConfig& config) noexcept;

}  // namespace stoker
