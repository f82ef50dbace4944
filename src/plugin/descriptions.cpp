#include "plugin/descriptions.h"

#include <algorithm>

#include "base/dims.h"

namespace stoker::plugin {
namespace {

using nvinfer1::PluginTensorDesc;

PluginTensorDesc desc_of(DType dtype, const Extents& shape) {
  return {to_dims(shape), to_data_type(dtype), nvinfer1::TensorFormat::kLINEAR, 1};
}

PluginTensorDesc desc_of(const Port& port) {
  Extents shape = port.max;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (port.min[axis] != port.max[axis]) shape[axis] = -1;
  return desc_of(port.dtype, shape);
}

bool describe(std::span<const ir::ExternInstance::Tensor> tensors, Descs& descs, std::vector<void*>& addresses) {
  descs.resize(tensors.size());
  addresses.clear();
  bool changed = false;
  for (size_t k = 0; k < tensors.size(); ++k) {
    changed |= !std::ranges::equal(tensors[k].shape, std::span(descs[k].dims.d, descs[k].dims.nbDims));
    descs[k] = desc_of(tensors[k].dtype, tensors[k].shape);
    addresses.push_back(tensors[k].address);
  }
  return changed;
}

}  // namespace

DynamicDescs dynamic_descs(Ports ports) {
  DynamicDescs all;
  for (const Port& port : ports)
    all.push_back({desc_of(port), to_dims(port.min), to_dims(port.max), to_dims(port.opt)});
  return all;
}

Descs descs(Ports ports) {
  Descs all;
  for (const Port& port : ports) all.push_back(desc_of(port));
  return all;
}

Descs largest_descs(Ports ports) {
  Descs all;
  for (const Port& port : ports) all.push_back(desc_of(port.dtype, port.max));
  return all;
}

std::vector<nvinfer1::DataType> data_types(const std::vector<DType>& dtypes) {
  std::vector<nvinfer1::DataType> types;
  for (const DType dtype : dtypes) types.push_back(to_data_type(dtype));
  return types;
}

bool Operands::update(const ir::ExternInstance::Run& run) {
  const bool inputs_changed = describe(run.inputs, inputs, sources);
  const bool outputs_changed = describe(run.outputs, outputs, targets);
  return !std::exchange(known_, true) || inputs_changed || outputs_changed;
}

void* Allocator::allocate(uint64_t size, uint64_t alignment, nvinfer1::AllocatorFlags /*flags*/) noexcept try {
  size_t room = size + alignment;
  std::shared_ptr<void> block = allocate_(room);
  void* address = block.get();
  std::align(std::max<uint64_t>(alignment, 1), size, address, room);
  const std::lock_guard lock(mutex_);
  blocks_[address] = std::move(block);
  return address;
} catch (const std::exception&) {
  return nullptr;
}

bool Allocator::deallocate(void* memory) noexcept {
  const std::lock_guard lock(mutex_);
  return memory == nullptr || blocks_.erase(memory) != 0;
}

}  // namespace stoker::plugin
