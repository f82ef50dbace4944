// The graph that the ONNX parser and the layer API both fill.
#pragma once

#include <cstdint>

#include "stoker/layers.h"
#include "stoker/types.h"

namespace nvinfer1 {

/// A value in a network, which owns it.
class ITensor : stoker::Interface {
 public:
  /// The text lasts until the tensor is renamed.
  virtual const char* getName() const noexcept = 0;
  virtual void setName(const char* name) noexcept = 0;

  /// Follows from the inputs and the layers as they are now.
  virtual Dims getDimensions() const noexcept = 0;
  /// For inputs only.
  virtual void setDimensions(const Dims& dimensions) noexcept = 0;

  virtual DataType getType() const noexcept = 0;
  /// For inputs and outputs only. An output is converted to the type.
  virtual void setType(DataType type) noexcept = 0;

  virtual bool isNetworkInput() const noexcept = 0;
  virtual bool isNetworkOutput() const noexcept = 0;

 protected:
  ~ITensor() = default;
};

/// It owns its tensors and layers. A layer's settings are checked together, when a shape is asked for or at the build.
class INetworkDefinition : stoker::Interface {
 public:
  virtual ~INetworkDefinition() = default;

  virtual const char* getName() const noexcept = 0;
  virtual void setName(const char* name) noexcept = 0;

  virtual int32_t getNbInputs() const noexcept = 0;
  virtual ITensor* getInput(int32_t index) const noexcept = 0;
  virtual int32_t getNbOutputs() const noexcept = 0;
  virtual ITensor* getOutput(int32_t index) const noexcept = 0;

  virtual ITensor* addInput(const char* name, DataType type, const Dims& dimensions) noexcept = 0;
  virtual void markOutput(ITensor& tensor) noexcept = 0;
  virtual void unmarkOutput(ITensor& tensor) noexcept = 0;

  virtual IConstantLayer* addConstant(const Dims& dimensions, Weights weights) noexcept = 0;
  virtual IConvolutionLayer* addConvolutionNd(ITensor& input, int64_t nbOutputMaps, const Dims& kernelSize,
                                              Weights kernelWeights, Weights biasWeights) noexcept = 0;
  virtual IPoolingLayer* addPoolingNd(ITensor& input, PoolingType type, const Dims& windowSize) noexcept = 0;
  virtual IActivationLayer* addActivation(ITensor& input, ActivationType type) noexcept = 0;
  virtual IElementWiseLayer* addElementWise(ITensor& input1, ITensor& input2, ElementWiseOperation op) noexcept = 0;
  virtual IScaleLayer* addScale(ITensor& input, ScaleMode mode, Weights shift, Weights scale,
                                Weights power) noexcept = 0;
  virtual IMatrixMultiplyLayer* addMatrixMultiply(ITensor& input0, MatrixOperation op0, ITensor& input1,
                                                  MatrixOperation op1) noexcept = 0;
  virtual ISoftMaxLayer* addSoftMax(ITensor& input) noexcept = 0;
  virtual IConcatenationLayer* addConcatenation(ITensor* const* inputs, int32_t nbInputs) noexcept = 0;
  virtual IShuffleLayer* addShuffle(ITensor& input) noexcept = 0;
  virtual IReduceLayer* addReduce(ITensor& input, ReduceOperation operation, uint32_t reduceAxes,
                                  bool keepDimensions) noexcept = 0;
};

}  // namespace nvinfer1
