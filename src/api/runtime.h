#pragma once

#include <memory>

#include "base/log.h"
#include "engine/engine.h"
#include "stoker/runtime.h"

namespace stoker::api {

/// Everything made from an engine shares the loaded engine itself, so none of them needs this face to outlive it.
class Engine final : public nvinfer1::ICudaEngine {
 public:
  Engine(std::shared_ptr<const engine::Engine> loaded, Log log) : loaded_(std::move(loaded)), log_(std::move(log)) {}

  const std::shared_ptr<const engine::Engine>& loaded() const { return loaded_; }
  const Log& log() const { return log_; }
  int port_index(const char* name) const;

  nvinfer1::IExecutionContext* createExecutionContext() noexcept override;
  nvinfer1::IEngineInspector* createEngineInspector() const noexcept override;
  nvinfer1::IHostMemory* serialize() const noexcept override;

  const char* getName() const noexcept override;
  int32_t getNbLayers() const noexcept override;
  int64_t getDeviceMemorySizeV2() const noexcept override;

  int32_t getNbIOTensors() const noexcept override;
  const char* getIOTensorName(int32_t index) const noexcept override;
  nvinfer1::TensorIOMode getTensorIOMode(const char* name) const noexcept override;
  nvinfer1::Dims getTensorShape(const char* name) const noexcept override;
  nvinfer1::DataType getTensorDataType(const char* name) const noexcept override;
  nvinfer1::TensorLocation getTensorLocation(const char* name) const noexcept override;
  nvinfer1::TensorFormat getTensorFormat(const char* name) const noexcept override;
  const char* getTensorFormatDesc(const char* name) const noexcept override;

  int32_t getNbOptimizationProfiles() const noexcept override;
  nvinfer1::Dims getProfileShape(const char* name, int32_t profile,
                                 nvinfer1::OptProfileSelector select) const noexcept override;

 private:
  const engine::Port& port(const char* name) const { return loaded_->ports()[port_index(name)]; }

  std::shared_ptr<const engine::Engine> loaded_;
  Log log_;
};

}  // namespace stoker::api
