#include "running/staged_tensor.h"

#include <algorithm>
#include <utility>

#include "support/failure.h"

namespace command {

StagedTensor::StagedTensor(stoker::IDevice& device, std::string name, nvinfer1::DataType type, Shape shape, int sets)
    : device_(device), name_(std::move(name)), type_(type), shape_(std::move(shape)), sets_(sets) {
  if (!is_dynamic(shape_)) bytes_ = byte_size(type_, shape_);
  allocate(bytes_);
}

void StagedTensor::allocate(size_t bytes) {
  outgrown_.push_back(std::exchange(host_, owned(device_.allocatePinned(bytes))));
  for (auto& buffer : sets_) outgrown_.push_back(std::exchange(buffer, owned(device_.allocate(bytes))));
  capacity_ = bytes;
}

void* StagedTensor::reallocateOutput(const char* /*name*/, void* /*current*/, uint64_t size,
                                     uint64_t /*alignment*/) noexcept try {
  if (size > capacity_) allocate(std::max<size_t>(size, 2 * capacity_));
  bytes_ = size;
  return on_device(set_);
} catch (...) {
  return nullptr;  // fails the run, which says why
}

void StagedTensor::notifyShape(const char* /*name*/, const nvinfer1::Dims& dims) noexcept { shape_ = to_shape(dims); }

}  // namespace command
