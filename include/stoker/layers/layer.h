// What all layers have in common.
#pragma once

#include <cstdint>

#include "stoker/types.h"

namespace nvinfer1 {

class ITensor;

/// A layer may be cast to the class that its type names. kPLUGIN has no class: it is a parsed node that no one layer
/// stands for, such as an LSTM.
enum class LayerType : int32_t {
  kCONVOLUTION = 0,
  kCAST = 1,
  kACTIVATION = 2,
  kPOOLING = 3,
  kLRN = 4,
  kSCALE = 5,
  kSOFTMAX = 6,
  kDECONVOLUTION = 7,
  kCONCATENATION = 8,
  kELEMENTWISE = 9,
  kPLUGIN = 10,
  kUNARY = 11,
  kPADDING = 12,
  kSHUFFLE = 13,
  kREDUCE = 14,
  kTOPK = 15,
  kGATHER = 16,
  kMATRIX_MULTIPLY = 17,
  kRAGGED_SOFTMAX = 18,
  kCONSTANT = 19,
  kIDENTITY = 20,
  kPLUGIN_V2 = 21,
  kSLICE = 22,
  kSHAPE = 23,
  kPARAMETRIC_RELU = 24,
  kRESIZE = 25,
  kTRIP_LIMIT = 26,
  kRECURRENCE = 27,
  kITERATOR = 28,
  kLOOP_OUTPUT = 29,
  kSELECT = 30,
  kFILL = 31,
  kQUANTIZE = 32,
  kDEQUANTIZE = 33,
  kCONDITION = 34,
  kCONDITIONAL_INPUT = 35,
  kCONDITIONAL_OUTPUT = 36,
  kSCATTER = 37,
  kEINSUM = 38,
  kASSERTION = 39,
  kONE_HOT = 40,
  kNON_ZERO = 41,
  kGRID_SAMPLE = 42,
  kNMS = 43,
  kREVERSE_SEQUENCE = 44,
  kNORMALIZATION = 45,
  kPLUGIN_V3 = 46,
  kSQUEEZE = 47,
  kUNSQUEEZE = 48,
  kCUMULATIVE = 49,
  kDYNAMIC_QUANTIZE = 50,
  kATTENTION_INPUT = 51,
  kATTENTION_OUTPUT = 52,
  kROTARY_EMBEDDING = 53,
  kKVCACHE_UPDATE = 54,
  kMOE = 55,
  kDIST_COLLECTIVE = 56,
};

/// Its network owns it. It may be edited at any time before the build.
///
/// Where a default axis is "the channel axis", that is the third from the end, or the first if there are fewer.
class ILayer : stoker::Interface {
 public:
  virtual LayerType getType() const noexcept = 0;
  /// Errors and profiles use the name.
  virtual const char* getName() const noexcept = 0;
  virtual void setName(const char* name) noexcept = 0;
  /// The caller's own note; the build does not read it.
  virtual const char* getMetadata() const noexcept = 0;
  virtual void setMetadata(const char* metadata) noexcept = 0;

  virtual int32_t getNbInputs() const noexcept = 0;
  /// Null for an optional input that is not set.
  virtual ITensor* getInput(int32_t index) const noexcept = 0;
  /// Replaces an input, or sets an optional one. An optional input takes the place of the setting of its name.
  virtual void setInput(int32_t index, ITensor& tensor) noexcept = 0;
  virtual int32_t getNbOutputs() const noexcept = 0;
  virtual ITensor* getOutput(int32_t index) const noexcept = 0;

  /// What the layer computes in. A strongly typed network refuses this and setOutputType.
  virtual DataType getPrecision() const noexcept = 0;
  virtual void setPrecision(DataType dataType) noexcept = 0;
  virtual bool precisionIsSet() const noexcept = 0;
  virtual void resetPrecision() noexcept = 0;

  /// Among real types, what the output is stored in. Any other type converts the output.
  virtual DataType getOutputType(int32_t index) const noexcept = 0;
  virtual void setOutputType(int32_t index, DataType dataType) noexcept = 0;
  virtual bool outputTypeIsSet(int32_t index) const noexcept = 0;
  virtual void resetOutputType(int32_t index) noexcept = 0;

 protected:
  virtual ~ILayer() = default;
};

}  // namespace nvinfer1
