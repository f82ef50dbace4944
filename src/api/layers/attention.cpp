// The layers of a transformer.
#include "api/layers/layer.h"
#include "api/network.h"

namespace stoker::api {
namespace {

class Attention final : public LayerOf<IAttentionOutputLayer, LayerType::kATTENTION_OUTPUT> {
 public:
  Attention(AttentionNormalizationOp normalization, bool causal) : normalization_(normalization), causal_(causal) {}

  IAttention* getAttention() const noexcept override { return &face_; }

 private:
  static constexpr int kMask = 3;

  /// IAttention has calls of ILayer's names with other results, so one class cannot be both.
  class Face final : public IAttention {
   public:
    explicit Face(Attention& layer) : layer_(layer) {}

    const char* getName() const noexcept override { return layer_.getName(); }
    bool setName(const char* name) noexcept override { return layer_.set_name(name); }
    AttentionNormalizationOp getNormalizationOperation() const noexcept override { return layer_.normalization_; }
    bool setNormalizationOperation(AttentionNormalizationOp op) noexcept override {
      return layer_.edit(layer_.normalization_, op);
    }
    ITensor* getMask() noexcept override { return getInput(kMask); }
    bool setMask(ITensor& mask) noexcept override { return setInput(kMask, mask); }
    bool getCausal() const noexcept override { return layer_.causal_; }
    bool setCausal(bool causal) noexcept override { return layer_.edit(layer_.causal_, causal); }
    bool getDecomposable() const noexcept override { return layer_.decomposable_; }
    bool setDecomposable(bool decomposable) noexcept override {
      return layer_.edit(layer_.decomposable_, decomposable);
    }

    int32_t getNbInputs() const noexcept override { return layer_.getNbInputs(); }
    ITensor* getInput(int32_t index) const noexcept override { return layer_.getInput(index); }
    bool setInput(int32_t index, ITensor& input) noexcept override { return layer_.set_input(index, input); }
    int32_t getNbOutputs() const noexcept override { return layer_.getNbOutputs(); }
    ITensor* getOutput(int32_t index) const noexcept override { return layer_.getOutput(index); }

   private:
    Attention& layer_;
  };

  Ports ports() const override { return {.most_inputs = kMask + 1}; }

  TensorId write() override {
    if (normalization_ == AttentionNormalizationOp::kSOFTMAX) {
      // ONNX pads a mask that is too short, where this layer broadcasts it.
      TensorIds operands = inputs();
      if (has_input(kMask)) operands[kMask] = apply("Expand", {input(kMask), extent(input(1), 2)});
      return apply("Attention", operands, {{"scale", 1.0F}, {"is_causal", int64_t{causal_}}});
    }
    STOKER_CHECK(!causal_ && !has_input(kMask), "an attention with no softmax cannot be causal or have a mask");
    const TensorId keys = apply("Transpose", {input(1)}, {{"perm", Extents{0, 1, 3, 2}}});
    return apply("MatMul", {apply("MatMul", {input(0), keys}), input(2)});
  }

  AttentionNormalizationOp normalization_;
  bool causal_;
  bool decomposable_ = false;
  mutable Face face_{*this};
};

class RotaryEmbedding final : public LayerOf<IRotaryEmbeddingLayer, LayerType::kROTARY_EMBEDDING> {
 public:
  explicit RotaryEmbedding(bool interleaved = false, int32_t features = 0)
      : interleaved_(interleaved), features_(features) {}

  STOKER_SETTING(bool, Interleaved, interleaved_)
  STOKER_CHECKED_SETTING(int32_t, RotaryEmbeddingDim, features_, value >= 0 && value % 2 == 0)

 private:
  Ports ports() const override { return {.most_inputs = 4}; }

  TensorId write() override {
    return apply("RotaryEmbedding", inputs(),
                 {{"interleaved", int64_t{interleaved_}}, {"rotary_embedding_dim", int64_t{features_}}});
  }

  void read(ParsedNode& node) override {
    interleaved_ = node.flag("interleaved");
    features_ = static_cast<int32_t>(node.integer("rotary_embedding_dim"));
  }

  bool interleaved_;
  int32_t features_;
};

class CacheUpdate final : public LayerOf<IKVCacheUpdateLayer, LayerType::kKVCACHE_UPDATE> {
 public:
  explicit CacheUpdate(KVCacheMode mode) : mode_(mode) {
    STOKER_CHECK(mode == KVCacheMode::kLINEAR, "there is no KVCacheMode {}", static_cast<int>(mode));
  }

  STOKER_CHECKED_SETTING(KVCacheMode, CacheMode, mode_, value == KVCacheMode::kLINEAR)

 private:
  TensorId write() override { return apply("TensorScatter", inputs()); }

  KVCacheMode mode_;
};

}  // namespace

Recognitions attention_recognitions() { return {recognition<RotaryEmbedding>({"RotaryEmbedding"})}; }

IAttention* Network::addAttention(ITensor& query, ITensor& key, ITensor& value, AttentionNormalizationOp normalization,
                                  bool causal) noexcept {
  const Attention* layer = add<Attention>(__func__, {&query, &key, &value}, normalization, causal);
  return layer ? layer->getAttention() : nullptr;
}

IRotaryEmbeddingLayer* Network::addRotaryEmbedding(ITensor& input, ITensor& cosines, ITensor& sines, bool interleaved,
                                                   int32_t features) noexcept {
  return add<RotaryEmbedding>(__func__, {&input, &cosines, &sines}, interleaved, features);
}

IKVCacheUpdateLayer* Network::addKVCacheUpdate(ITensor& cache, ITensor& update, ITensor& starts,
                                               KVCacheMode mode) noexcept {
  return add<CacheUpdate>(__func__, {&cache, &update, &starts}, mode);
}

}  // namespace stoker::api
