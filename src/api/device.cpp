#include "stoker/device.h"

#include <limits>
#include <memory>
#include <string>

#include "api/boundary.h"
#include "api/config.h"
#include "api/runtime.h"
#include "cuda/device.h"
#include "engine/copier.h"
#include "engine/placement.h"

namespace stoker::api {
namespace {

/// Keeps a device open for what was made on it.
struct Owner {
  std::shared_ptr<plan::Device> device;
  Log log;
};

class Buffer final : public IBuffer {
 public:
  Buffer(Owner owner, plan::Memory memory) : owner_(std::move(owner)), memory_(std::move(memory)) {}

  void* data() const noexcept override { return memory_.get(); }

 private:
  Owner owner_;
  plan::Memory memory_;
};

class Event final : public IEvent {
 public:
  Event(Owner owner, bool blocking)
      : owner_(std::move(owner)),
        event_(blocking ? owner_.device->create_blocking_event() : owner_.device->create_event()) {}

  static plan::Event& of(const IEvent& event, const Owner& user) {
    const auto& self = static_cast<const Event&>(event);
    STOKER_CHECK(self.owner_.device->target() == user.device->target(), "the event belongs to another device");
    return *self.event_;
  }

  bool synchronize() const noexcept override {
    return attempt(owner_.log, __func__, [&] { event_->synchronize(); });
  }
  double getMillisecondsSince(const IEvent& start) const noexcept override {
    return guard(owner_.log, __func__, std::numeric_limits<double>::quiet_NaN(),
                 [&] { return event_->milliseconds_since(of(start, owner_)); });
  }

 private:
  Owner owner_;
  std::unique_ptr<plan::Event> event_;
};

class Stream final : public IStream {
 public:
  explicit Stream(Owner owner) : owner_(std::move(owner)), stream_(owner_.device->create_stream()) {}

  cudaStream_t get() const noexcept override { return static_cast<cudaStream_t>(stream_.get()); }

  bool copy(void* to, const void* from, size_t bytes) noexcept override {
    return bytes == 0 || attempt(owner_.log, __func__, [&] {
             copier_.copy(required(to, "the destination"), required(from, "the source"), bytes);
           });
  }
  bool record(IEvent& event) noexcept override {
    return attempt(owner_.log, __func__, [&] { Event::of(event, owner_).record(get()); });
  }
  bool waitFor(const IEvent& event) noexcept override {
    return attempt(owner_.log, __func__, [&] { Event::of(event, owner_).hold(get()); });
  }
  bool synchronize() noexcept override {
    return attempt(owner_.log, __func__, [&] { owner_.device->synchronize(get()); });
  }

 private:
  Owner owner_;
  std::shared_ptr<void> stream_;
  engine::Copier copier_{*owner_.device, stream_.get()};
};

class Device final : public IDevice {
 public:
  explicit Device(Owner owner) : owner_(std::move(owner)), description_(owner_.device->description()) {}

  const char* getDescription() const noexcept override { return description_.c_str(); }
  bool isGpu() const noexcept override { return owner_.device->target().is_gpu(); }
  int32_t getOrdinal() const noexcept override { return cuda::ordinal_of(*owner_.device).value_or(-1); }

  IBuffer* allocate(size_t bytes) noexcept override {
    return guard(owner_.log, __func__, nullptr, [&] { return new Buffer(owner_, owner_.device->allocate(bytes)); });
  }
  IBuffer* allocatePinned(size_t bytes) noexcept override {
    return guard(owner_.log, __func__, nullptr,
                 [&] { return new Buffer(owner_, owner_.device->allocate_pinned(bytes)); });
  }
  IStream* createStream() noexcept override { return create<Stream>(owner_.log, __func__, owner_); }
  IEvent* createEvent(bool blocking) noexcept override { return create<Event>(owner_.log, __func__, owner_, blocking); }

 private:
  Owner owner_;
  std::string description_;
};

}  // namespace
}  // namespace stoker::api

stoker::IDevice* stoker::openDevice(const nvinfer1::ICudaEngine& engine) noexcept {
  const auto& self = static_cast<const api::Engine&>(engine);
  return api::create<api::Device>(self.log(), __func__,
                                  api::Owner{{self.loaded(), &self.loaded()->device()}, self.log()});
}

stoker::IDevice* stoker::openDevice(nvinfer1::IBuilderConfig& config) noexcept {
  auto& self = static_cast<api::Config&>(config);
  return api::guard(self.log(), __func__, nullptr, [&] {
    return new api::Device({engine::device_for_build(self.placement(), self.log()), self.log()});
  });
}
