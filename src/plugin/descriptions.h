// Tensors and memory, as plugins are told of them.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "plugin/plugin.h"

namespace stoker::plugin {

using Descs = std::vector<nvinfer1::PluginTensorDesc>;
using DynamicDescs = std::vector<nvinfer1::DynamicPluginTensorDesc>;

/// The length of a list, as plugins take it.
int32_t count(const auto& list) { return static_cast<int32_t>(list.size()); }

DynamicDescs dynamic_descs(Ports ports);
/// An extent that varies is -1.
Descs descs(Ports ports);
Descs largest_descs(Ports ports);
std::vector<nvinfer1::DataType> data_types(const std::vector<DType>& dtypes);

/// The tensors of the latest run.
class Operands {
 public:
  /// Returns whether the shapes differ from those before.
  bool update(const ir::ExternInstance::Run& run);

  Descs inputs, outputs;
  std::vector<void*> sources, targets;

 private:
  bool known_ = false;
};

/// Gives plugins the memory of a device. What they do not return is freed with it.
class Allocator final : public nvinfer1::IGpuAllocator {
 public:
  explicit Allocator(ir::ExternInstance::Allocate allocate) : allocate_(std::move(allocate)) {}

  void* allocate(uint64_t size, uint64_t alignment, nvinfer1::AllocatorFlags flags) noexcept override;
  bool deallocate(void* memory) noexcept override;

 private:
  ir::ExternInstance::Allocate allocate_;
  std::mutex mutex_;
  std::map<void*, std::shared_ptr<void>> blocks_;
};

}  // namespace stoker::plugin
