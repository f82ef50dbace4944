#pragma once

#include <memory>

#include "api/draft.h"
#include "stoker/network.h"

namespace stoker::api {

/// Each add call is defined beside its layer.
class Network final : public nvinfer1::INetworkDefinition {
 public:
  using Dims = nvinfer1::Dims;
  using ITensor = nvinfer1::ITensor;
  using Weights = nvinfer1::Weights;

  Network(bool strongly_typed, Log log)
      : draft_(std::make_shared<Draft>(std::move(log))), strongly_typed_(strongly_typed) {}

  const std::shared_ptr<Draft>& draft() const { return draft_; }
  bool is_strongly_typed() const { return strongly_typed_; }

  const char* getName() const noexcept override;
  void setName(const char* name) noexcept override;
  int32_t getNbInputs() const noexcept override;
  ITensor* getInput(int32_t index) const noexcept override;
  int32_t getNbOutputs() const noexcept override;
  ITensor* getOutput(int32_t index) const noexcept override;
  ITensor* addInput(const char* name, nvinfer1::DataType type, const Dims& dims) noexcept override;
  void markOutput(ITensor& tensor) noexcept override;
  void unmarkOutput(ITensor& tensor) noexcept override;

  nvinfer1::IConvolutionLayer* addConvolutionNd(ITensor& input, int64_t maps, const Dims& size, Weights kernel,
                                                Weights bias) noexcept override;
  nvinfer1::IPoolingLayer* addPoolingNd(ITensor& input, nvinfer1::PoolingType type, const Dims& size) noexcept override;

  nvinfer1::IActivationLayer* addActivation(ITensor& input, nvinfer1::ActivationType type) noexcept override;
  nvinfer1::IElementWiseLayer* addElementWise(ITensor& a, ITensor& b,
                                              nvinfer1::ElementWiseOperation operation) noexcept override;
  nvinfer1::IScaleLayer* addScale(ITensor& input, nvinfer1::ScaleMode mode, Weights shift, Weights scale,
                                  Weights power) noexcept override;

  nvinfer1::IMatrixMultiplyLayer* addMatrixMultiply(ITensor& a, nvinfer1::MatrixOperation read_a, ITensor& b,
                                                    nvinfer1::MatrixOperation read_b) noexcept override;
  nvinfer1::ISoftMaxLayer* addSoftMax(ITensor& input) noexcept override;
  nvinfer1::IReduceLayer* addReduce(ITensor& input, nvinfer1::ReduceOperation operation, uint32_t axes,
                                    bool keep_dimensions) noexcept override;

  nvinfer1::IConstantLayer* addConstant(const Dims& dims, Weights weights) noexcept override;
  nvinfer1::IConcatenationLayer* addConcatenation(ITensor* const* inputs, int32_t count) noexcept override;
  nvinfer1::IShuffleLayer* addShuffle(ITensor& input) noexcept override;

 private:
  template <class Kind, class... Settings>
  Kind* add(const char* call, std::span<ITensor* const> inputs, const Settings&... settings) noexcept {
    return guard(draft_->log(), call, nullptr, [&] {
      std::vector<TensorId> ids;
      for (ITensor* input : inputs) ids.push_back(draft_->id_of(*required(input, "an input")));
      return draft_->add_layer<Kind>(ids, settings...);
    });
  }

  std::shared_ptr<Draft> draft_;  ///< Shared with parsers.
  bool strongly_typed_;
};

}  // namespace stoker::api
