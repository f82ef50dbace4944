// Reading an ONNX model into a network.
#pragma once

#include <cstddef>
#include <cstdint>

#include "NvInfer.h"

namespace nvonnxparser {

enum class ErrorCode : int {
  kSUCCESS = 0,
  kINTERNAL_ERROR = 1,
  kMEM_ALLOC_FAILED = 2,
  kMODEL_DESERIALIZE_FAILED = 3,
  kINVALID_VALUE = 4,
  kINVALID_GRAPH = 5,
  kINVALID_NODE = 6,
  kUNSUPPORTED_GRAPH = 7,
  kUNSUPPORTED_NODE = 8,
  kUNSUPPORTED_NODE_ATTR = 9,
  kUNSUPPORTED_NODE_INPUT = 10,
  kUNSUPPORTED_NODE_DATATYPE = 11,
  kUNSUPPORTED_NODE_DYNAMIC = 12,
  kUNSUPPORTED_NODE_SHAPE = 13,
  kREFIT_FAILED = 14,
};

enum class OnnxParserFlag : int32_t {
  kNATIVE_INSTANCENORM = 0,                           ///< Set by default. The result is the same without it.
  kENABLE_UINT8_AND_ASYMMETRIC_QUANTIZATION_DLA = 1,  ///< There is no DLA, so a parse with this fails.
  kREPORT_CAPABILITY_DLA = 2,                         ///< Likewise.
  kENABLE_PLUGIN_OVERRIDE = 3,                        ///< A plugin takes the place of ONNX's operator of its name.
  kADJUST_FOR_DLA = 4,                                ///< There is no DLA, so a parse with this fails.
};
/// A mask with the bit of each OnnxParserFlag.
using OnnxParserFlags = uint32_t;

/// It lasts until its parser is cleared or deleted.
class IParserError : stoker::Interface {
 public:
  virtual ErrorCode code() const noexcept = 0;
  virtual const char* desc() const noexcept = 0;
  /// These three give -1 or "" if no one node is at fault.
  virtual int node() const noexcept = 0;
  virtual const char* nodeName() const noexcept = 0;
  virtual const char* nodeOperator() const noexcept = 0;
  /// The model's path, or "".
  virtual const char* file() const noexcept = 0;
  /// -1: a model has no lines.
  virtual int line() const noexcept = 0;
  /// The parser's call that failed.
  virtual const char* func() const noexcept = 0;

 protected:
  ~IParserError() = default;
};

/// Fills an empty network, with a layer for each node and for each weight that a layer has as an input. An operator
/// that Stoker lacks is looked up as a plugin. A parse that fails leaves it empty, keeps an error for each node at
/// fault, and logs the first for each operator.
class IParser : stoker::Interface, public stoker::legacy::Destroyable<IParser> {
 public:
  virtual ~IParser() = default;

  /// Copies the model. External data is looked for beside `modelPath`.
  virtual bool parse(const void* serializedModel, std::size_t size, const char* modelPath = nullptr) noexcept = 0;
  /// Maps the file, which must not change while the network lives. The logger decides what is shown, whatever the
  /// verbosity.
  virtual bool parseFromFile(const char* onnxModelFile, int verbosity) noexcept = 0;
  /// Whether Stoker has the operator, or a plugin of its name is registered.
  virtual bool supportsOperator(const char* operatorName) const noexcept = 0;
  /// Output `index` of the node of this name, or null.
  virtual nvinfer1::ITensor* getLayerOutputTensor(const char* name, int64_t index) noexcept = 0;

  virtual OnnxParserFlags getFlags() const noexcept = 0;
  virtual void setFlags(OnnxParserFlags onnxParserFlags) noexcept = 0;
  bool getFlag(OnnxParserFlag flag) const noexcept { return (getFlags() & bit(flag)) != 0; }
  void setFlag(OnnxParserFlag flag) noexcept { setFlags(getFlags() | bit(flag)); }
  void clearFlag(OnnxParserFlag flag) noexcept { setFlags(getFlags() & ~bit(flag)); }

  virtual int getNbErrors() const noexcept = 0;
  virtual const IParserError* getError(int index) const noexcept = 0;
  virtual void clearErrors() noexcept = 0;

 private:
  static OnnxParserFlags bit(OnnxParserFlag flag) noexcept { return 1U << static_cast<uint32_t>(flag); }
};

STOKER_API IParser* createParser(nvinfer1::INetworkDefinition& network, nvinfer1::ILogger& logger) noexcept;

}  // namespace nvonnxparser
