#pragma once

#include <stoker.h>

#include <memory>
#include <string>
#include <vector>

#include "data/array.h"

namespace command {

/// A tensor's memory on the host, and in each set of device buffers. As an output's allocator, it grows as needed.
class StagedTensor final : public nvinfer1::IOutputAllocator {
 public:
  /// If the shape is dynamic, it starts out empty.
  StagedTensor(stoker::IDevice& device, std::string name, nvinfer1::DataType type, Shape shape, int sets);

  const std::string& name() const { return name_; }
  nvinfer1::DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  size_t bytes() const { return bytes_; }
  char* on_host() const { return static_cast<char*>(host_->data()); }
  void* on_device(int set) const { return sets_[set]->data(); }

  /// Lies in the other's device buffers from now on.
  void share(const StagedTensor& other) { sets_ = other.sets_; }
  /// The set that the coming runs use.
  void select(int set) { set_ = set; }
  void* reallocateOutput(const char* name, void* current, uint64_t size, uint64_t alignment) noexcept override;
  void notifyShape(const char* name, const nvinfer1::Dims& dims) noexcept override;

 private:
  void allocate(size_t bytes);

  stoker::IDevice& device_;
  std::string name_;
  nvinfer1::DataType type_;
  Shape shape_;
  size_t bytes_ = 0;
  size_t capacity_ = 0;
  int set_ = 0;
  std::unique_ptr<stoker::IBuffer> host_;
  std::vector<std::shared_ptr<stoker::IBuffer>> sets_;
  std::vector<std::shared_ptr<stoker::IBuffer>> outgrown_;  ///< Runs in flight may still use them.
};

}  // namespace command
