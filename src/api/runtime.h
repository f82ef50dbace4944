#pragma once

#include <memory>
#include <vector>

#include "api/channel.h"
#include "api/narrow_copies.h"
#include "engine/context.h"
#include "stoker/runtime.h"

namespace stoker::api {

/// Everything made from an engine shares the loaded engine itself, so none of them needs this face to outlive it.
class Engine final : public WithChannel<nvinfer1::ICudaEngine> {
 public:
  Engine(std::shared_ptr<engine::Engine> loaded, Channel channel)
      : WithChannel(std::move(channel)), loaded_(std::move(loaded)) {}

  const std::shared_ptr<engine::Engine>& loaded() const { return loaded_; }
  int port_index(const char* name) const;

  nvinfer1::IExecutionContext* createExecutionContext(
      nvinfer1::ExecutionContextAllocationStrategy strategy) noexcept override;
  nvinfer1::IEngineInspector* createEngineInspector() const noexcept override;
  nvinfer1::IHostMemory* serialize() const noexcept override;

  const char* getName() const noexcept override;
  int32_t getNbLayers() const noexcept override;
  bool isRefittable() const noexcept override { return loaded_->options().refittable; }
  nvinfer1::ProfilingVerbosity getProfilingVerbosity() const noexcept override;
  int64_t getDeviceMemorySizeV2() const noexcept override;
  int64_t getDeviceMemorySizeForProfileV2(int32_t profile) const noexcept override;

  int32_t getNbIOTensors() const noexcept override;
  const char* getIOTensorName(int32_t index) const noexcept override;
  nvinfer1::TensorIOMode getTensorIOMode(const char* name) const noexcept override;
  nvinfer1::Dims getTensorShape(const char* name) const noexcept override;
  nvinfer1::DataType getTensorDataType(const char* name) const noexcept override;
  nvinfer1::TensorLocation getTensorLocation(const char* name) const noexcept override;
  bool isShapeInferenceIO(const char* name) const noexcept override;
  const char* getAliasedInputTensor(const char* name) const noexcept override;
  nvinfer1::TensorFormat getTensorFormat(const char* name, int32_t profile) const noexcept override;
  const char* getTensorFormatDesc(const char* name, int32_t profile) const noexcept override;
  int32_t getTensorVectorizedDim(const char* name, int32_t profile) const noexcept override;
  int32_t getTensorComponentsPerElement(const char* name, int32_t profile) const noexcept override;
  int32_t getTensorBytesPerComponent(const char* name, int32_t profile) const noexcept override;

  int32_t getNbOptimizationProfiles() const noexcept override;
  nvinfer1::Dims getProfileShape(const char* name, int32_t profile,
                                 nvinfer1::OptProfileSelector select) const noexcept override;
  const int32_t* getProfileTensorValues(const char* name, int32_t profile,
                                        nvinfer1::OptProfileSelector select) const noexcept override;
  const int64_t* getProfileTensorValuesV2(const char* name, int32_t profile,
                                          nvinfer1::OptProfileSelector select) const noexcept override;

 private:
  const Extents& profile_values(const char* name, int32_t profile, nvinfer1::OptProfileSelector select) const;
  const engine::Port& port(const char* name) const { return loaded_->ports()[port_index(name)]; }
  /// The same in each profile that there is.
  const engine::Port& port(const char* name, int profile) const;

  std::shared_ptr<engine::Engine> loaded_;
  NarrowCopies narrow_values_;
};

engine::Context& inner_context(const nvinfer1::IExecutionContext& context);

}  // namespace stoker::api
