#include "plan/device.h"

#include <chrono>
#include <cstring>
#include <new>

namespace stoker::plan {
namespace {

class HostEvent final : public Event {
 public:
  void record(Stream /*stream*/) override { time_ = std::chrono::steady_clock::now(); }
  void synchronize() const override {}
  void hold(Stream /*stream*/) const override {}
  double milliseconds_since(const Event& start) const override {
    return std::chrono::duration<double, std::milli>(time_ - dynamic_cast<const HostEvent&>(start).time_).count();
  }

 private:
  std::chrono::steady_clock::time_point time_;
};

}  // namespace

std::shared_ptr<void> Device::create_stream() { return nullptr; }

std::unique_ptr<Event> Device::create_event() { return std::make_unique<HostEvent>(); }

Memory Device::allocate_pinned(size_t bytes) {
  static constexpr std::align_val_t kAlignment{256};
  return {::operator new(bytes, kAlignment), [](void* memory) { ::operator delete(memory, kAlignment); }};
}

void Device::copy(void* to, const void* from, size_t bytes, Stream /*stream*/) {
  if (bytes != 0) std::memmove(to, from, bytes);
}

}  // namespace stoker::plan
