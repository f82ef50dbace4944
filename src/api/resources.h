// What a builder and a runtime may use of the machine.
#pragma once

#include <optional>

#include "api/boundary.h"
#include "base/threads.h"
#include "plan/device.h"

namespace stoker::api {

/// Empty for null.
plan::Device::Allocator adapted(nvinfer1::IGpuAllocator* allocator);

/// The calls that IBuilder and IRuntime have in common.
template <class Face>
class WithResources : public WithChannel<Face> {
 public:
  using WithChannel<Face>::WithChannel;

  void setGpuAllocator(nvinfer1::IGpuAllocator* allocator) noexcept override {
    attempt(this->log(), __func__, [&] { allocator_ = adapted(allocator); });
  }
  bool setMaxThreads(int32_t count) noexcept override {
    return attempt(this->log(), __func__, [&] {
      STOKER_CHECK(count >= 1, "expected at least 1 thread, found {}", count);
      most_threads_ = count;
    });
  }
  int32_t getMaxThreads() const noexcept override { return most_threads_.value_or(os::thread_count()); }
  nvinfer1::ILogger* getLogger() const noexcept override { return this->channel().logger(); }

 protected:
  const plan::Device::Allocator& allocator() const { return allocator_; }

 private:
  plan::Device::Allocator allocator_;
  std::optional<int> most_threads_;
};

}  // namespace stoker::api
