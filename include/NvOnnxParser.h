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
};

/// It lasts until its parser is cleared or deleted.
class IParserError : stoker::Interface {
 public:
  virtual ErrorCode code() const noexcept = 0;
  virtual const char* desc() const noexcept = 0;
  /// These three give -1 or "" if no one node is at fault.
  virtual int node() const noexcept = 0;
  virtual const char* nodeName() const noexcept = 0;
  virtual const char* nodeOperator() const noexcept = 0;

 protected:
  ~IParserError() = default;
};

/// Fills an empty network. A parse that fails leaves it empty, keeps an error for each node at fault, and logs the
/// first for each operator.
class IParser : stoker::Interface {
 public:
  virtual ~IParser() = default;

  /// Copies the model. External data is looked for beside `modelPath`.
  virtual bool parse(const void* serializedModel, std::size_t size, const char* modelPath = nullptr) noexcept = 0;
  /// Maps the file, which must not change while the network lives. The logger decides what is shown, whatever the
  /// verbosity.
  virtual bool parseFromFile(const char* onnxModelFile, int verbosity) noexcept = 0;
  virtual bool supportsOperator(const char* operatorName) const noexcept = 0;

  virtual int getNbErrors() const noexcept = 0;
  virtual const IParserError* getError(int index) const noexcept = 0;
  virtual void clearErrors() noexcept = 0;
};

STOKER_API IParser* createParser(nvinfer1::INetworkDefinition& network, nvinfer1::ILogger& logger) noexcept;

}  // namespace nvonnxparser
