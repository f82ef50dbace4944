// What the library and plugins of both generations tell each other.
#pragma once

#include <cstdint>

#include "stoker/callbacks.h"

namespace nvinfer1 {

enum class PluginFieldType : int32_t {
  kFLOAT16 = 0,
  kFLOAT32 = 1,
  kFLOAT64 = 2,
  kINT8 = 3,
  kINT16 = 4,
  kINT32 = 5,
  kCHAR = 6,
  kDIMS = 7,
  kUNKNOWN = 8,  ///< Bytes.
  kBF16 = 9,
  kINT64 = 10,
  kFP8 = 11,
  kINT4 = 12,
  kFP4 = 13,
};

/// A named setting of a plugin: `length` elements in host memory.
class PluginField {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  PluginField(const AsciiChar* fieldName = nullptr, const void* elements = nullptr,
              PluginFieldType elementType = PluginFieldType::kUNKNOWN, int32_t count = 0) noexcept
      : name(fieldName), data(elements), type(elementType), length(count) {}

  const AsciiChar* name;
  const void* data;
  PluginFieldType type;
  int32_t length;
};

struct PluginFieldCollection {
  int32_t nbFields{};
  const PluginField* fields{};
};

using PluginFormat = TensorFormat;

/// A plugin's tensors are always kLINEAR, and their scale is 1.
struct PluginTensorDesc {
  Dims dims;
  DataType type;
  TensorFormat format;
  float scale;
};

/// A tensor over a range of shapes. In `desc`, an extent that varies is -1.
struct DynamicPluginTensorDesc {
  PluginTensorDesc desc;
  Dims min;
  Dims max;
  Dims opt;
};

/// An extent, as a formula. It lasts for the call that it is given to or made in.
class IDimensionExpr : stoker::Interface {
 public:
  virtual bool isConstant() const noexcept = 0;
  /// The least int64_t if it is not constant.
  virtual int64_t getConstantValue() const noexcept = 0;
  virtual bool isSizeTensor() const noexcept = 0;

 protected:
  virtual ~IDimensionExpr() = default;
};

class DimsExprs {
 public:
  int32_t nbDims;
  const IDimensionExpr* d[Dims::MAX_DIMS];
};

/// A comparison gives 1 or 0.
enum class DimensionOperation : int32_t {
  kSUM = 0,
  kPROD = 1,
  kMAX = 2,
  kMIN = 3,
  kSUB = 4,
  kEQUAL = 5,
  kLESS = 6,
  kFLOOR_DIV = 7,
  kCEIL_DIV = 8,
};

class IExprBuilder : stoker::Interface {
 public:
  virtual const IDimensionExpr* constant(int64_t value) noexcept = 0;
  virtual const IDimensionExpr* operation(DimensionOperation op, const IDimensionExpr& first,
                                          const IDimensionExpr& second) noexcept = 0;
  /// An extent that data decides. The plugin writes it to its output `outputIndex`, an integer scalar. An output with
  /// such an extent has room for `upper`, and is written densely.
  virtual const IDimensionExpr* declareSizeTensor(int32_t outputIndex, const IDimensionExpr& opt,
                                                  const IDimensionExpr& upper) noexcept = 0;

 protected:
  virtual ~IExprBuilder() = default;
};

/// What the registry holds: an IPluginCreator or an IPluginCreatorV3One, as its InterfaceInfo says.
class IPluginCreatorInterface : public IVersionedInterface {};

}  // namespace nvinfer1
