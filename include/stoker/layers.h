// The layers of a network. Each may be edited at any time before the build.
//
// Where a layer's default axis is "the channel axis", that is the third from the end, or the first if there are fewer.
#pragma once

#include <cstdint>

#include "stoker/types.h"

namespace nvinfer1 {

class ITensor;

enum class LayerType : int32_t {
  kCONVOLUTION = 0,
  kACTIVATION = 2,
  kPOOLING = 3,
  kSCALE = 5,
  kSOFTMAX = 6,
  kCONCATENATION = 8,
  kELEMENTWISE = 9,
  kSHUFFLE = 13,
  kREDUCE = 14,
  kMATRIX_MULTIPLY = 17,
  kCONSTANT = 19,
};

class ILayer : stoker::Interface {
 public:
  virtual LayerType getType() const noexcept = 0;
  /// Errors and profiles use the name.
  virtual const char* getName() const noexcept = 0;
  virtual void setName(const char* name) noexcept = 0;

  virtual int32_t getNbInputs() const noexcept = 0;
  virtual ITensor* getInput(int32_t index) const noexcept = 0;
  /// Replaces an input that the layer already has.
  virtual void setInput(int32_t index, ITensor& tensor) noexcept = 0;
  virtual int32_t getNbOutputs() const noexcept = 0;
  virtual ITensor* getOutput(int32_t index) const noexcept = 0;

 protected:
  ~ILayer() = default;
};

class IConstantLayer : public ILayer {
 public:
  virtual Dims getDimensions() const noexcept = 0;
  virtual void setDimensions(const Dims& dimensions) noexcept = 0;
  virtual Weights getWeights() const noexcept = 0;
  virtual void setWeights(Weights weights) noexcept = 0;

 protected:
  ~IConstantLayer() = default;
};

/// The kSAME modes ignore the paddings that are set. Only pooling can round up.
enum class PaddingMode : int32_t { kEXPLICIT_ROUND_DOWN = 0, kEXPLICIT_ROUND_UP = 1, kSAME_UPPER = 2, kSAME_LOWER = 3 };

/// What convolution and pooling share. A stride is 1 and a padding 0 until it is set.
class IWindowLayer : public ILayer {
 public:
  virtual Dims getStrideNd() const noexcept = 0;
  virtual void setStrideNd(const Dims& stride) noexcept = 0;
  virtual Dims getPrePadding() const noexcept = 0;
  virtual void setPrePadding(const Dims& padding) noexcept = 0;
  virtual Dims getPostPadding() const noexcept = 0;
  virtual void setPostPadding(const Dims& padding) noexcept = 0;
  virtual PaddingMode getPaddingMode() const noexcept = 0;
  virtual void setPaddingMode(PaddingMode paddingMode) noexcept = 0;

  Dims getPaddingNd() const noexcept { return getPrePadding(); }
  void setPaddingNd(const Dims& padding) noexcept {
    setPrePadding(padding);
    setPostPadding(padding);
  }

 protected:
  ~IWindowLayer() = default;
};

/// The kernel's weights are ordered by output map, input channel within the group, then position. The bias may be
/// empty.
class IConvolutionLayer : public IWindowLayer {
 public:
  virtual int64_t getNbOutputMaps() const noexcept = 0;
  virtual void setNbOutputMaps(int64_t nbOutputMaps) noexcept = 0;
  virtual int64_t getNbGroups() const noexcept = 0;
  virtual void setNbGroups(int64_t nbGroups) noexcept = 0;
  virtual Dims getKernelSizeNd() const noexcept = 0;
  virtual void setKernelSizeNd(const Dims& kernelSize) noexcept = 0;
  virtual Dims getDilationNd() const noexcept = 0;
  virtual void setDilationNd(const Dims& dilation) noexcept = 0;
  virtual Weights getKernelWeights() const noexcept = 0;
  virtual void setKernelWeights(Weights weights) noexcept = 0;
  virtual Weights getBiasWeights() const noexcept = 0;
  virtual void setBiasWeights(Weights weights) noexcept = 0;

 protected:
  ~IConvolutionLayer() = default;
};

enum class PoolingType : int32_t { kMAX = 0, kAVERAGE = 1 };

class IPoolingLayer : public IWindowLayer {
 public:
  virtual PoolingType getPoolingType() const noexcept = 0;
  virtual void setPoolingType(PoolingType type) noexcept = 0;
  virtual Dims getWindowSizeNd() const noexcept = 0;
  virtual void setWindowSizeNd(const Dims& windowSize) noexcept = 0;
  /// True by default.
  virtual bool getAverageCountExcludesPadding() const noexcept = 0;
  virtual void setAverageCountExcludesPadding(bool exclusive) noexcept = 0;

 protected:
  ~IPoolingLayer() = default;
};

enum class ActivationType : int32_t {
  kRELU = 0,
  kSIGMOID = 1,
  kTANH = 2,
  kLEAKY_RELU = 3,         ///< x < 0 ? alpha * x : x
  kELU = 4,                ///< x < 0 ? alpha * (exp(x) - 1) : x
  kSELU = 5,               ///< beta * ELU(x)
  kSOFTSIGN = 6,           ///< x / (1 + |x|)
  kSOFTPLUS = 7,           ///< alpha * log(1 + exp(beta * x))
  kCLIP = 8,               ///< x, held between alpha and beta
  kHARD_SIGMOID = 9,       ///< alpha * x + beta, held between 0 and 1
  kSCALED_TANH = 10,       ///< alpha * tanh(beta * x)
  kTHRESHOLDED_RELU = 11,  ///< x > alpha ? x : 0
  kGELU_ERF = 12,
  kGELU_TANH = 13,
};

/// Until they are set, alpha and beta have the values that ONNX gives the same function.
class IActivationLayer : public ILayer {
 public:
  virtual ActivationType getActivationType() const noexcept = 0;
  virtual void setActivationType(ActivationType type) noexcept = 0;
  virtual float getAlpha() const noexcept = 0;
  virtual void setAlpha(float alpha) noexcept = 0;
  virtual float getBeta() const noexcept = 0;
  virtual void setBeta(float beta) noexcept = 0;

 protected:
  ~IActivationLayer() = default;
};

enum class ElementWiseOperation : int32_t {
  kSUM = 0,
  kPROD = 1,
  kMAX = 2,
  kMIN = 3,
  kSUB = 4,
  kDIV = 5,
  kPOW = 6,
  kFLOOR_DIV = 7,
  kAND = 8,
  kOR = 9,
  kXOR = 10,
  kEQUAL = 11,
  kGREATER = 12,
  kLESS = 13,
};

/// The inputs are broadcast against each other.
class IElementWiseLayer : public ILayer {
 public:
  virtual ElementWiseOperation getOperation() const noexcept = 0;
  virtual void setOperation(ElementWiseOperation op) noexcept = 0;

 protected:
  ~IElementWiseLayer() = default;
};

/// One coefficient in all, one for each channel, or one for each element from the channel axis on.
enum class ScaleMode : int32_t { kUNIFORM = 0, kCHANNEL = 1, kELEMENTWISE = 2 };

/// (x * scale + shift) ^ power. Empty weights leave their term out.
class IScaleLayer : public ILayer {
 public:
  virtual ScaleMode getMode() const noexcept = 0;
  virtual void setMode(ScaleMode mode) noexcept = 0;
  virtual Weights getShift() const noexcept = 0;
  virtual void setShift(Weights shift) noexcept = 0;
  virtual Weights getScale() const noexcept = 0;
  virtual void setScale(Weights scale) noexcept = 0;
  virtual Weights getPower() const noexcept = 0;
  virtual void setPower(Weights power) noexcept = 0;
  virtual int32_t getChannelAxis() const noexcept = 0;
  virtual void setChannelAxis(int32_t channelAxis) noexcept = 0;

 protected:
  ~IScaleLayer() = default;
};

/// How an input is read: as matrices, as matrices with the last two axes exchanged, or as vectors along the last axis.
enum class MatrixOperation : int32_t { kNONE = 0, kTRANSPOSE = 1, kVECTOR = 2 };

class IMatrixMultiplyLayer : public ILayer {
 public:
  virtual MatrixOperation getOperation(int32_t index) const noexcept = 0;
  virtual void setOperation(int32_t index, MatrixOperation op) noexcept = 0;

 protected:
  ~IMatrixMultiplyLayer() = default;
};

class ISoftMaxLayer : public ILayer {
 public:
  /// A mask with one bit set; by default the channel axis's.
  virtual uint32_t getAxes() const noexcept = 0;
  virtual void setAxes(uint32_t axes) noexcept = 0;

 protected:
  ~ISoftMaxLayer() = default;
};

class IConcatenationLayer : public ILayer {
 public:
  /// By default the channel axis.
  virtual int32_t getAxis() const noexcept = 0;
  virtual void setAxis(int32_t axis) noexcept = 0;

 protected:
  ~IConcatenationLayer() = default;
};

/// Axis i of the result is axis order[i] of the input. Entries beyond the rank are ignored.
struct Permutation {
  int32_t order[Dims::MAX_DIMS];
};

/// A transpose, a reshape and another transpose, each of which does nothing until it is set.
class IShuffleLayer : public ILayer {
 public:
  virtual Permutation getFirstTranspose() const noexcept = 0;
  virtual void setFirstTranspose(Permutation permutation) noexcept = 0;
  /// One extent may be -1, to take what is left.
  virtual Dims getReshapeDimensions() const noexcept = 0;
  virtual void setReshapeDimensions(const Dims& dimensions) noexcept = 0;
  virtual Permutation getSecondTranspose() const noexcept = 0;
  virtual void setSecondTranspose(Permutation permutation) noexcept = 0;
  /// Whether an extent of 0 copies the input's, as it does by default.
  virtual bool getZeroIsPlaceholder() const noexcept = 0;
  virtual void setZeroIsPlaceholder(bool zeroIsPlaceholder) noexcept = 0;

 protected:
  ~IShuffleLayer() = default;
};

enum class ReduceOperation : int32_t { kSUM = 0, kPROD = 1, kMAX = 2, kMIN = 3, kAVG = 4 };

class IReduceLayer : public ILayer {
 public:
  virtual ReduceOperation getOperation() const noexcept = 0;
  virtual void setOperation(ReduceOperation op) noexcept = 0;
  /// A mask in which bit 0 is the first axis.
  virtual uint32_t getReduceAxes() const noexcept = 0;
  virtual void setReduceAxes(uint32_t reduceAxes) noexcept = 0;
  virtual bool getKeepDimensions() const noexcept = 0;
  virtual void setKeepDimensions(bool keepDimensions) noexcept = 0;

 protected:
  ~IReduceLayer() = default;
};

}  // namespace nvinfer1
