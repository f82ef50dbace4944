// Layers in which each result comes from a neighbourhood of the input.
#pragma once

#include <cstdint>

#include "stoker/layers/layer.h"

namespace nvinfer1 {

/// The kSAME modes ignore the paddings that are set.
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
};

/// What convolution and deconvolution share. The bias may be empty. Optional inputs: 1 the kernel, 2 the bias.
class IFilterLayer : public IWindowLayer {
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
};

/// The kernel's weights are ordered by output map, input channel within the group, then position.
class IConvolutionLayer : public IFilterLayer {};

/// The kernel's weights are ordered by input channel, output map within the group, then position. Padding trims the
/// output.
class IDeconvolutionLayer : public IFilterLayer {};

enum class PoolingType : int32_t { kMAX = 0, kAVERAGE = 1, kMAX_AVERAGE_BLEND = 2 };

class IPoolingLayer : public IWindowLayer {
 public:
  virtual PoolingType getPoolingType() const noexcept = 0;
  virtual void setPoolingType(PoolingType type) noexcept = 0;
  virtual Dims getWindowSizeNd() const noexcept = 0;
  virtual void setWindowSizeNd(const Dims& windowSize) noexcept = 0;
  /// The average's share in kMAX_AVERAGE_BLEND.
  virtual float getBlendFactor() const noexcept = 0;
  virtual void setBlendFactor(float blendFactor) noexcept = 0;
  /// True by default.
  virtual bool getAverageCountExcludesPadding() const noexcept = 0;
  virtual void setAverageCountExcludesPadding(bool exclusive) noexcept = 0;
};

/// x / (k + alpha * the mean of the squares in a window of channels) ^ beta
class ILRNLayer : public ILayer {
 public:
  virtual int64_t getWindowSize() const noexcept = 0;
  virtual void setWindowSize(int64_t windowSize) noexcept = 0;
  virtual float getAlpha() const noexcept = 0;
  virtual void setAlpha(float alpha) noexcept = 0;
  virtual float getBeta() const noexcept = 0;
  virtual void setBeta(float beta) noexcept = 0;
  virtual float getK() const noexcept = 0;
  virtual void setK(float k) noexcept = 0;
};

enum class InterpolationMode : int32_t { kNEAREST = 0, kLINEAR = 1, kCUBIC = 2 };

using ResizeMode = InterpolationMode;

enum class ResizeCoordinateTransformation : int32_t { kALIGN_CORNERS = 0, kASYMMETRIC = 1, kHALF_PIXEL = 2 };

/// Where an output axis of one element reads: where the formula says, or the first element.
enum class ResizeSelector : int32_t { kFORMULA = 0, kUPPER = 1 };

enum class ResizeRoundMode : int32_t { kHALF_UP = 0, kHALF_DOWN = 1, kFLOOR = 2, kCEIL = 3 };

/// By default kNEAREST, kASYMMETRIC and kFLOOR. Optional input: 1 the output dimensions.
class IResizeLayer : public ILayer {
 public:
  /// Setting the dimensions clears the scales, and the reverse.
  virtual Dims getOutputDimensions() const noexcept = 0;
  virtual void setOutputDimensions(const Dims& dimensions) noexcept = 0;
  /// Returns the number of scales, or -1 if none are set or `size` is too small. `scales` may be null.
  virtual int32_t getScales(int32_t size, float* scales) const noexcept = 0;
  virtual void setScales(const float* scales, int32_t nbScales) noexcept = 0;
  virtual InterpolationMode getResizeMode() const noexcept = 0;
  virtual void setResizeMode(InterpolationMode resizeMode) noexcept = 0;
  virtual ResizeCoordinateTransformation getCoordinateTransformation() const noexcept = 0;
  virtual void setCoordinateTransformation(ResizeCoordinateTransformation coordTransform) noexcept = 0;
  virtual ResizeSelector getSelectorForSinglePixel() const noexcept = 0;
  virtual void setSelectorForSinglePixel(ResizeSelector selector) noexcept = 0;
  virtual ResizeRoundMode getNearestRounding() const noexcept = 0;
  virtual void setNearestRounding(ResizeRoundMode value) noexcept = 0;
  virtual float getCubicCoeff() const noexcept = 0;
  virtual void setCubicCoeff(float coefficient) noexcept = 0;
  virtual bool getExcludeOutside() const noexcept = 0;
  virtual void setExcludeOutside(bool excludeFlag) noexcept = 0;
};

/// What a position outside the input reads. kSTRICT_BOUNDS makes it an error.
enum class SampleMode : int32_t { kSTRICT_BOUNDS = 0, kWRAP = 1, kCLAMP = 2, kFILL = 3, kREFLECT = 4 };

/// By default kLINEAR and kFILL.
class IGridSampleLayer : public ILayer {
 public:
  virtual InterpolationMode getInterpolationMode() const noexcept = 0;
  virtual void setInterpolationMode(InterpolationMode mode) noexcept = 0;
  virtual bool getAlignCorners() const noexcept = 0;
  virtual void setAlignCorners(bool alignCorners) noexcept = 0;
  /// Only kFILL, kCLAMP and kREFLECT are accepted.
  virtual SampleMode getSampleMode() const noexcept = 0;
  virtual bool setSampleMode(SampleMode mode) noexcept = 0;
};

}  // namespace nvinfer1
