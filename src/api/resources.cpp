#include "api/resources.h"

#include <algorithm>

namespace stoker::api {

plan::Device::Allocator adapted(nvinfer1::IGpuAllocator* allocator) {
  if (allocator == nullptr) return nullptr;
  return [callback = Callback(allocator)](size_t bytes) {
    STOKER_CHECK(callback.get(), "{} bytes are needed of a GPU allocator that has been destroyed", bytes);
    void* address = callback.get()->allocateAsync(std::max<size_t>(bytes, 1), plan::kMemoryAlignment, 0, nullptr);
    STOKER_CHECK(address, "the GPU allocator did not supply {} bytes", bytes);
    plan::Memory memory(address, [callback](void* given) {
      if (callback.get()) callback.get()->deallocateAsync(given, nullptr);
    });
    STOKER_CHECK(reinterpret_cast<uintptr_t>(address) % plan::kMemoryAlignment == 0,
                 "the GPU allocator was asked for an alignment of {} bytes, but supplied {}", plan::kMemoryAlignment,
                 address);
    return memory;
  };
}

}  // namespace stoker::api
