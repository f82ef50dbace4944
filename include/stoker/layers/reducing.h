// Layers that combine the elements along an axis.
#pragma once

#include <cstdint>

#include "stoker/layers/layer.h"

namespace nvinfer1 {

/// How an input is read: as matrices, as matrices with the last two axes exchanged, or as vectors along the last axis.
enum class MatrixOperation : int32_t { kNONE = 0, kTRANSPOSE = 1, kVECTOR = 2 };

class IMatrixMultiplyLayer : public ILayer {
 public:
  virtual MatrixOperation getOperation(int32_t index) const noexcept = 0;
  virtual void setOperation(int32_t index, MatrixOperation op) noexcept = 0;
};

class ISoftMaxLayer : public ILayer {
 public:
  /// A mask with one bit set; by default the channel axis's.
  virtual uint32_t getAxes() const noexcept = 0;
  virtual void setAxes(uint32_t axes) noexcept = 0;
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
};

/// A softmax over the first `bounds` elements of the last axis. The rest are 0.
class IRaggedSoftMaxLayer : public ILayer {};

class IEinsumLayer : public ILayer {
 public:
  virtual const char* getEquation() const noexcept = 0;
  virtual bool setEquation(const char* equation) noexcept = 0;
};

enum class TopKOperation : int32_t { kMAX = 0, kMIN = 1 };

/// Outputs: the values, best first, and their indices. Optional input: 1 k.
class ITopKLayer : public ILayer {
 public:
  virtual TopKOperation getOperation() const noexcept = 0;
  virtual void setOperation(TopKOperation op) noexcept = 0;
  virtual int32_t getK() const noexcept = 0;
  virtual void setK(int32_t k) noexcept = 0;
  /// A mask with one bit set.
  virtual uint32_t getReduceAxes() const noexcept = 0;
  virtual void setReduceAxes(uint32_t reduceAxes) noexcept = 0;
  virtual DataType getIndicesType() const noexcept = 0;
  virtual bool setIndicesType(DataType type) noexcept = 0;
};

/// (x - mean) / sqrt(variance + epsilon) * scale + bias. With several groups, axis 1 is split among them.
class INormalizationLayer : public ILayer {
 public:
  virtual float getEpsilon() const noexcept = 0;
  virtual void setEpsilon(float eps) noexcept = 0;
  virtual uint32_t getAxes() const noexcept = 0;
  virtual void setAxes(uint32_t axesMask) noexcept = 0;
  virtual int64_t getNbGroups() const noexcept = 0;
  virtual void setNbGroups(int64_t nbGroups) noexcept = 0;
  /// Statistics are kept in FP32, whatever this allows.
  virtual DataType getComputePrecision() const noexcept = 0;
  virtual void setComputePrecision(DataType type) noexcept = 0;
  /// Whether scale and bias have an entry for each channel, and not for each group.
  virtual bool isV2() const noexcept = 0;
};

enum class CumulativeOperation : int32_t { kSUM = 0 };

class ICumulativeLayer : public ILayer {
 public:
  virtual CumulativeOperation getOperation() const noexcept = 0;
  virtual bool setOperation(CumulativeOperation op) noexcept = 0;
  virtual bool getExclusive() const noexcept = 0;
  virtual void setExclusive(bool exclusive) noexcept = 0;
  virtual bool getReverse() const noexcept = 0;
  virtual void setReverse(bool reverse) noexcept = 0;
};

enum class BoundingBoxFormat : int32_t { kCORNER_PAIRS = 0, kCENTER_SIZES = 1 };

/// Inputs: boxes [batch, box, 4] or [batch, box, class, 4], scores [batch, box, class], the most boxes for each class,
/// and optionally the thresholds of overlap and of score, both 0 by default. Outputs: a row of (batch, class, box) for
/// each survivor, ordered by batch and then best first, and the number of rows.
class INMSLayer : public ILayer {
 public:
  virtual BoundingBoxFormat getBoundingBoxFormat() const noexcept = 0;
  virtual void setBoundingBoxFormat(BoundingBoxFormat fmt) noexcept = 0;
  /// Only this many of the best candidates of an image are considered; 2,000 by default.
  virtual int32_t getTopKBoxLimit() const noexcept = 0;
  virtual void setTopKBoxLimit(int32_t limit) noexcept = 0;
  virtual DataType getIndicesType() const noexcept = 0;
  virtual bool setIndicesType(DataType type) noexcept = 0;
};

}  // namespace nvinfer1
