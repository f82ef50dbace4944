// The names of TensorRT 8.6 that programs still use, each said in today's. The interfaces inherit them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "stoker/types.h"

namespace stoker {
namespace legacy {

using nvinfer1::Dims;

template <class Self>
class Destroyable {
 public:
  void destroy() noexcept { delete &self(); }

 protected:
  Self& self() noexcept { return static_cast<Self&>(*this); }
  const Self& self() const noexcept { return static_cast<const Self&>(*this); }
};

template <class Self>
class Builder : public Destroyable<Self> {
 public:
  /// Batches are always explicit, so the size has no effect.
  void setMaxBatchSize(int32_t batchSize) noexcept { batch_size_ = batchSize; }
  int32_t getMaxBatchSize() const noexcept { return batch_size_; }

 private:
  int32_t batch_size_ = 1;
};

template <class Self>
class Config : public Destroyable<Self> {
 public:
  // The pool that {} stands for is kWORKSPACE.
  void setMaxWorkspaceSize(std::size_t size) noexcept { this->self().setMemoryPoolLimit({}, size); }
  std::size_t getMaxWorkspaceSize() const noexcept { return this->self().getMemoryPoolLimit({}); }
};

/// The bindings are the inputs and outputs in order, once for each profile.
template <class Self>
class Engine : public Destroyable<Self> {
 public:
  int32_t getNbBindings() const noexcept { return self().getNbIOTensors() * self().getNbOptimizationProfiles(); }
  const char* getBindingName(int32_t index) const noexcept {
    return self().getIOTensorName(index < getNbBindings() && index > 0 ? index % self().getNbIOTensors() : index);
  }
  /// In the first profile, or in profile K if " [profile K]" follows the name. -1 if there is no such tensor.
  int32_t getBindingIndex(const char* name) const noexcept {
    for (int32_t index = 0; name != nullptr && index < getNbBindings(); ++index) {
      const int32_t profile = index / self().getNbIOTensors();
      if (name == getBindingName(index) + (profile == 0 ? "" : " [profile " + std::to_string(profile) + "]"))
        return index;
    }
    return -1;
  }

  bool bindingIsInput(int32_t index) const noexcept {
    return self().getTensorIOMode(getBindingName(index)) == nvinfer1::TensorIOMode::kINPUT;
  }
  bool isShapeBinding(int32_t index) const noexcept { return self().isShapeInferenceIO(getBindingName(index)); }
  bool isExecutionBinding(int32_t index) const noexcept {
    return getLocation(index) == nvinfer1::TensorLocation::kDEVICE;
  }
  nvinfer1::TensorLocation getLocation(int32_t index) const noexcept {
    return self().getTensorLocation(getBindingName(index));
  }
  Dims getBindingDimensions(int32_t index) const noexcept { return self().getTensorShape(getBindingName(index)); }
  nvinfer1::DataType getBindingDataType(int32_t index) const noexcept {
    return self().getTensorDataType(getBindingName(index));
  }
  Dims getProfileDimensions(int32_t index, int32_t profileIndex, nvinfer1::OptProfileSelector select) const noexcept {
    return self().getProfileShape(getBindingName(index), profileIndex, select);
  }
  const int32_t* getProfileShapeValues(int32_t profileIndex, int32_t index,
                                       nvinfer1::OptProfileSelector select) const noexcept {
    return self().getProfileTensorValues(getBindingName(index), profileIndex, select);
  }

  nvinfer1::TensorFormat getBindingFormat(int32_t index) const noexcept {
    return self().getTensorFormat(getBindingName(index));
  }
  const char* getBindingFormatDesc(int32_t index) const noexcept {
    return self().getTensorFormatDesc(getBindingName(index));
  }
  int32_t getBindingBytesPerComponent(int32_t index) const noexcept {
    return self().getTensorBytesPerComponent(getBindingName(index));
  }
  int32_t getBindingComponentsPerElement(int32_t index) const noexcept {
    return self().getTensorComponentsPerElement(getBindingName(index));
  }
  int32_t getBindingVectorizedDim(int32_t index) const noexcept {
    return self().getTensorVectorizedDim(getBindingName(index));
  }

  int32_t getMaxBatchSize() const noexcept { return 1; }
  bool hasImplicitBatchDimension() const noexcept { return false; }

 private:
  using Destroyable<Self>::self;
};

template <class Self>
class Context : public Destroyable<Self> {
 public:
  bool setOptimizationProfile(int32_t profileIndex) noexcept {
    return self().setOptimizationProfileAsync(profileIndex, nullptr);
  }
  bool setBindingDimensions(int32_t index, const Dims& dims) noexcept {
    return self().setInputShape(name(index), dims);
  }
  Dims getBindingDimensions(int32_t index) const noexcept { return self().getTensorShape(name(index)); }
  Dims getStrides(int32_t index) const noexcept { return self().getTensorStrides(name(index)); }
  /// Copies the values. From then on, the input's entry in an array of bindings is not used.
  virtual bool setInputShapeBinding(int32_t index, const int32_t* data) noexcept = 0;
  /// Of a shape input.
  virtual bool getShapeBinding(int32_t index, int32_t* data) const noexcept = 0;

  bool enqueueV2(void* const* bindings, cudaStream_t stream, cudaEvent_t* inputConsumed) noexcept {
    const int32_t first = self().getOptimizationProfile() * self().getEngine().getNbIOTensors();
    self().setInputConsumedEvent(inputConsumed == nullptr ? nullptr : *inputConsumed);
    const bool started =
        self().setTensorAddresses(bindings == nullptr ? nullptr : bindings + first) && self().enqueueV3(stream);
    self().setInputConsumedEvent(nullptr);
    return started;
  }
  // The tensors' shapes hold the batch, so these two do not use its size.
  bool enqueue(int32_t /*batchSize*/, void* const* bindings, cudaStream_t stream, cudaEvent_t* inputConsumed) noexcept {
    return enqueueV2(bindings, stream, inputConsumed);
  }
  bool execute(int32_t /*batchSize*/, void* const* bindings) noexcept { return self().executeV2(bindings); }

 protected:
  ~Context() = default;

 private:
  using Destroyable<Self>::self;
  const char* name(int32_t index) const noexcept { return self().getEngine().getBindingName(index); }
};

}  // namespace legacy
}  // namespace stoker
