// Giving a loaded engine new weights. Calls fail, and objects are released, as runtime.h says.
#pragma once

#include <cstdint>

#include "stoker/runtime.h"

namespace nvinfer1 {

/// Weights have their names and layouts in the model, whatever the engine has since folded them into.
class IRefitter : public stoker::Recorded, public stoker::legacy::Destroyable<IRefitter> {
 public:
  virtual ~IRefitter() = default;

  /// Returns how many weights there are, and gives the names of the first `size`. The names last as long as this does.
  /// Integers of 32 or 64 bits, which hold shapes and indices, are not listed.
  virtual int32_t getAllWeights(int32_t size, const char** weightsNames) noexcept = 0;
  /// None ever are: the engine keeps the weights that are not given.
  int32_t getMissingWeights(int32_t /*size*/, const char** /*weightsNames*/) noexcept { return 0; }
  /// The type and count that the weights must have, and no values.
  virtual Weights getWeightsPrototype(const char* weightsName) const noexcept = 0;

  /// Copies the weights. Those on the device must be complete.
  virtual bool setNamedWeights(const char* name, Weights weights,
                               TensorLocation location = TensorLocation::kHOST) noexcept = 0;
  /// The copy on the host, if weights of that name have been given.
  virtual Weights getNamedWeights(const char* weightsName) const noexcept = 0;
  virtual bool unsetNamedWeights(const char* weightsName) noexcept = 0;

  /// Every context of the engine uses the given weights from its next run on. None may be running meanwhile.
  virtual bool refitCudaEngine() noexcept = 0;
  /// Waits for the stream, and then refits.
  virtual bool refitCudaEngineAsync(cudaStream_t stream) noexcept = 0;

  virtual ILogger* getLogger() const noexcept = 0;
};

/// The engine must have been built with BuilderFlag::kREFIT.
STOKER_API IRefitter* createInferRefitter(ICudaEngine& engine, ILogger& logger) noexcept;

}  // namespace nvinfer1

namespace nvonnxparser {

class IParserError;

/// Refits an engine from an ONNX model that differs from the engine's own only in the values of its weights.
class IParserRefitter : stoker::Interface {
 public:
  virtual ~IParserRefitter() = default;

  /// These give the refitter the model's value of each of the engine's weights, for refitCudaEngine to use. They fail
  /// if the model lacks one that the refitter has not been given already.
  virtual bool refitFromBytes(const void* serializedModel, std::size_t size,
                              const char* modelPath = nullptr) noexcept = 0;
  virtual bool refitFromFile(const char* onnxModelFile) noexcept = 0;

  virtual int getNbErrors() const noexcept = 0;
  virtual const IParserError* getError(int index) const noexcept = 0;
  virtual void clearErrors() noexcept = 0;
};

STOKER_API IParserRefitter* createParserRefitter(nvinfer1::IRefitter& refitter, nvinfer1::ILogger& logger) noexcept;

}  // namespace nvonnxparser
