// Layers that hold, make or move data.
#pragma once

#include <cstdint>

#include "stoker/layers/windows.h"

namespace nvinfer1 {

class IConstantLayer : public ILayer {
 public:
  virtual Dims getDimensions() const noexcept = 0;
  virtual void setDimensions(const Dims& dimensions) noexcept = 0;
  virtual Weights getWeights() const noexcept = 0;
  virtual void setWeights(Weights weights) noexcept = 0;
};

class IConcatenationLayer : public ILayer {
 public:
  /// By default the channel axis.
  virtual int32_t getAxis() const noexcept = 0;
  virtual void setAxis(int32_t axis) noexcept = 0;
};

/// Axis i of the result is axis order[i] of the input. Entries beyond the rank are ignored.
struct Permutation {
  int32_t order[Dims::MAX_DIMS];
};

/// A transpose, a reshape and another transpose, each of which does nothing until it is set. Optional input: 1 the
/// reshape dimensions.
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
};

/// output[i] = input[start + i * stride], for i below size. Optional inputs: 1 start, 2 size, 3 stride, 4 the value
/// that kFILL fills with, 5 axes.
class ISliceLayer : public ILayer {
 public:
  virtual Dims getStart() const noexcept = 0;
  virtual void setStart(const Dims& start) noexcept = 0;
  virtual Dims getSize() const noexcept = 0;
  virtual void setSize(const Dims& size) noexcept = 0;
  virtual Dims getStride() const noexcept = 0;
  virtual void setStride(const Dims& stride) noexcept = 0;
  virtual SampleMode getMode() const noexcept = 0;
  virtual void setMode(SampleMode mode) noexcept = 0;
  /// The axes that the other settings speak of; by default all.
  virtual Dims getAxes() const noexcept = 0;
  virtual void setAxes(const Dims& axes) noexcept = 0;
};

/// Adds zeros to the last axes. A negative padding trims.
class IPaddingLayer : public ILayer {
 public:
  virtual Dims getPrePaddingNd() const noexcept = 0;
  virtual void setPrePaddingNd(const Dims& padding) noexcept = 0;
  virtual Dims getPostPaddingNd() const noexcept = 0;
  virtual void setPostPaddingNd(const Dims& padding) noexcept = 0;
};

/// Input 1 lists the axes.
class ISqueezeLayer : public ILayer {};

/// Input 1 lists the axes.
class IUnsqueezeLayer : public ILayer {};

/// The extents of its input, as kINT64.
class IShapeLayer : public ILayer {};

/// ONNX's Gather, GatherElements and GatherND.
enum class GatherMode : int32_t { kDEFAULT = 0, kELEMENT = 1, kND = 2 };

class IGatherLayer : public ILayer {
 public:
  virtual int32_t getGatherAxis() const noexcept = 0;
  virtual void setGatherAxis(int32_t axis) noexcept = 0;
  /// The leading axes that data and indices share.
  virtual int32_t getNbElementWiseDims() const noexcept = 0;
  virtual void setNbElementWiseDims(int32_t elementWiseDims) noexcept = 0;
  virtual GatherMode getMode() const noexcept = 0;
  virtual void setMode(GatherMode mode) noexcept = 0;
};

/// ONNX's ScatterElements and ScatterND.
enum class ScatterMode : int32_t { kELEMENT = 0, kND = 1 };

class IScatterLayer : public ILayer {
 public:
  virtual ScatterMode getMode() const noexcept = 0;
  virtual void setMode(ScatterMode mode) noexcept = 0;
  virtual int32_t getAxis() const noexcept = 0;
  virtual void setAxis(int32_t axis) noexcept = 0;
};

/// Inputs: the indices, the values for off and on, and the depth.
class IOneHotLayer : public ILayer {
 public:
  virtual int32_t getAxis() const noexcept = 0;
  virtual void setAxis(int32_t axis) noexcept = 0;
};

/// The positions of the elements that are not zero, one in each column.
class INonZeroLayer : public ILayer {
 public:
  virtual DataType getIndicesType() const noexcept = 0;
  virtual bool setIndicesType(DataType type) noexcept = 0;
};

/// By default the batch axis is 0 and the sequence axis 1.
class IReverseSequenceLayer : public ILayer {
 public:
  virtual int32_t getBatchAxis() const noexcept = 0;
  virtual void setBatchAxis(int32_t batchAxis) noexcept = 0;
  virtual int32_t getSequenceAxis() const noexcept = 0;
  virtual void setSequenceAxis(int32_t sequenceAxis) noexcept = 0;
};

enum class FillOperation : int32_t {
  kLINSPACE = 0,        ///< alpha + the sum over the axes of beta * position
  kRANDOM_UNIFORM = 1,  ///< From alpha to beta.
  kRANDOM_NORMAL = 2,   ///< With the mean alpha and the standard deviation beta.
};

/// Optional inputs: 0 the dimensions, 1 alpha, 2 beta.
class IFillLayer : public ILayer {
 public:
  virtual Dims getDimensions() const noexcept = 0;
  virtual void setDimensions(const Dims& dimensions) noexcept = 0;
  virtual FillOperation getOperation() const noexcept = 0;
  virtual void setOperation(FillOperation op) noexcept = 0;
  virtual double getAlpha() const noexcept = 0;
  virtual void setAlpha(double alpha) noexcept = 0;
  virtual double getBeta() const noexcept = 0;
  virtual void setBeta(double beta) noexcept = 0;
  virtual int64_t getAlphaInt64() const noexcept = 0;
  virtual void setAlphaInt64(int64_t alpha) noexcept = 0;
  virtual int64_t getBetaInt64() const noexcept = 0;
  virtual void setBetaInt64(int64_t beta) noexcept = 0;
  virtual bool isAlphaBetaInt64() const noexcept = 0;
  virtual DataType getToType() const noexcept = 0;
  virtual void setToType(DataType toType) noexcept = 0;
};

/// Fails the build, or the setting of shapes, unless every element of its input is true. It has no output.
class IAssertionLayer : public ILayer {
 public:
  virtual const char* getMessage() const noexcept = 0;
  virtual void setMessage(const char* message) noexcept = 0;
};

}  // namespace nvinfer1
