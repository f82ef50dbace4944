#pragma once

#include <memory>

#include "api/channel.h"
#include "engine/engine.h"
#include "stoker/refit.h"

namespace stoker::api {

class Refitter final : public WithChannel<nvinfer1::IRefitter> {
 public:
  /// The weights that have been given. A parser refitter shares them, so the two may be deleted in any order.
  struct Given {
    network::NamedWeights prototypes;
    network::NamedWeights weights;
  };

  Refitter(nvinfer1::ICudaEngine& engine, Channel channel);

  const std::shared_ptr<Given>& given() const { return given_; }

  int32_t getAllWeights(int32_t size, const char** names) noexcept override;
  nvinfer1::Weights getWeightsPrototype(const char* name) const noexcept override;
  bool setNamedWeights(const char* name, nvinfer1::Weights weights,
                       nvinfer1::TensorLocation location) noexcept override;
  nvinfer1::Weights getNamedWeights(const char* name) const noexcept override;
  bool unsetNamedWeights(const char* name) noexcept override;
  bool refitCudaEngine() noexcept override;
  bool refitCudaEngineAsync(cudaStream_t stream) noexcept override;
  nvinfer1::ILogger* getLogger() const noexcept override { return channel().logger(); }

 private:
  const HostTensor& prototype(const char* name) const;

  std::shared_ptr<engine::Engine> engine_;
  std::shared_ptr<Given> given_;
};

}  // namespace stoker::api
