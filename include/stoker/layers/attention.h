// The layers of a transformer. Their tensors are [batch, head, position, feature].
#pragma once

#include <cstdint>

#include "stoker/layers/layer.h"

namespace nvinfer1 {

enum class AttentionNormalizationOp : int32_t { kNONE = 0, kSOFTMAX = 1 };

/// normalise(query * key' + mask) * value. It applies no scale. Its network owns it, and lists it as one layer of
/// kATTENTION_OUTPUT.
class IAttention : stoker::Interface {
 public:
  virtual const char* getName() const noexcept = 0;
  virtual bool setName(const char* name) noexcept = 0;
  virtual AttentionNormalizationOp getNormalizationOperation() const noexcept = 0;
  virtual bool setNormalizationOperation(AttentionNormalizationOp op) noexcept = 0;
  /// Real numbers to add to the scores, or kBOOL that is true where a query may look.
  virtual ITensor* getMask() noexcept = 0;
  virtual bool setMask(ITensor& mask) noexcept = 0;
  virtual bool getCausal() const noexcept = 0;
  virtual bool setCausal(bool isCausal) noexcept = 0;
  /// A hint: an attention that no fused kernel suits is always computed in parts.
  virtual bool getDecomposable() const noexcept = 0;
  virtual bool setDecomposable(bool decomposable) noexcept = 0;

  virtual int32_t getNbInputs() const noexcept = 0;
  virtual ITensor* getInput(int32_t index) const noexcept = 0;
  virtual bool setInput(int32_t index, ITensor& input) noexcept = 0;
  virtual int32_t getNbOutputs() const noexcept = 0;
  virtual ITensor* getOutput(int32_t index) const noexcept = 0;

 protected:
  virtual ~IAttention() = default;
};

class IAttentionBoundaryLayer : public ILayer {
 public:
  virtual IAttention* getAttention() const noexcept = 0;
};

class IAttentionOutputLayer : public IAttentionBoundaryLayer {};

/// ONNX's RotaryEmbedding. Optional input: 3 the positions.
class IRotaryEmbeddingLayer : public ILayer {
 public:
  virtual bool getInterleaved() const noexcept = 0;
  virtual void setInterleaved(bool interleaved) noexcept = 0;
  /// How many features are rotated; 0 for all.
  virtual int32_t getRotaryEmbeddingDim() const noexcept = 0;
  virtual bool setRotaryEmbeddingDim(int32_t rotaryEmbeddingDim) noexcept = 0;
};

enum class KVCacheMode : int32_t { kLINEAR = 0 };

/// The cache, with each batch's update written from its write index on.
class IKVCacheUpdateLayer : public ILayer {
 public:
  virtual KVCacheMode getCacheMode() const noexcept = 0;
  virtual bool setCacheMode(KVCacheMode cacheMode) noexcept = 0;
};

}  // namespace nvinfer1
