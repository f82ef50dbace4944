// Layers that work on each element alone.
#pragma once

#include <cstdint>

#include "stoker/layers/layer.h"

namespace nvinfer1 {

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
};

enum class UnaryOperation : int32_t {
  kEXP = 0,
  kLOG = 1,
  kSQRT = 2,
  kRECIP = 3,
  kABS = 4,
  kNEG = 5,
  kSIN = 6,
  kCOS = 7,
  kTAN = 8,
  kSINH = 9,
  kCOSH = 10,
  kASIN = 11,
  kACOS = 12,
  kATAN = 13,
  kASINH = 14,
  kACOSH = 15,
  kATANH = 16,
  kCEIL = 17,
  kFLOOR = 18,
  kERF = 19,
  kNOT = 20,
  kSIGN = 21,
  kROUND = 22,
  kISINF = 23,
  kISNAN = 24,
};

class IUnaryLayer : public ILayer {
 public:
  virtual UnaryOperation getOperation() const noexcept = 0;
  virtual void setOperation(UnaryOperation op) noexcept = 0;
};

/// x < 0 ? slope * x : x
class IParametricReLULayer : public ILayer {};

/// condition ? then : else, broadcast against each other.
class ISelectLayer : public ILayer {};

/// With setOutputType, it converts.
class IIdentityLayer : public ILayer {};

class ICastLayer : public ILayer {
 public:
  virtual DataType getToType() const noexcept = 0;
  virtual void setToType(DataType toType) noexcept = 0;
};

/// What quantising and dequantising share. Inputs: the values, the scale and optionally the zero point. The scale is
/// one number, one for each position on the axis, or one for each block along it.
class IQuantizationLayer : public ILayer {
 public:
  /// -1 until it is set.
  virtual int32_t getAxis() const noexcept = 0;
  virtual void setAxis(int32_t axis) noexcept = 0;
  virtual DataType getToType() const noexcept = 0;
  virtual void setToType(DataType toType) noexcept = 0;
};

/// round(x / scale) + zero point
class IQuantizeLayer : public IQuantizationLayer {};

/// (x - zero point) * scale
class IDequantizeLayer : public IQuantizationLayer {};

}  // namespace nvinfer1
