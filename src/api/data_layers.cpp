// The layers that hold or move data: constant, concatenation and shuffle.
#include <array>
#include <optional>

#include "api/layer.h"
#include "api/network.h"

namespace stoker::api {

using namespace nvinfer1;

namespace {

class Constant final : public LayerOf<IConstantLayer, LayerType::kCONSTANT> {
 public:
  Constant(Draft& draft, const std::vector<TensorId>& inputs, const Dims& dims, const Weights& weights)
      : LayerOf(draft, inputs, "Constant"), dims_(dims), weights_(to_tensor(weights)) {}

  Dims getDimensions() const noexcept override { return dims_; }
  void setDimensions(const Dims& dims) noexcept override { edit(dims_, dims); }
  Weights getWeights() const noexcept override { return to_weights(weights_); }
  void setWeights(Weights weights) noexcept override { edit(weights_, weights); }

 private:
  TensorId write() override { return constant(reshaped(weights_, to_extents(dims_), "constant")); }

  Dims dims_;
  HostTensor weights_;
};

class Concatenation final : public LayerOf<IConcatenationLayer, LayerType::kCONCATENATION> {
 public:
  Concatenation(Draft& draft, const std::vector<TensorId>& inputs) : LayerOf(draft, inputs, "Concatenation") {
    STOKER_CHECK(!inputs.empty(), "expected at least one input");
  }

  int32_t getAxis() const noexcept override {
    return guard(log(), __func__, -1, [&] { return axis_or_channels(axis_); });
  }
  void setAxis(int32_t axis) noexcept override { edit(axis_, axis); }

 private:
  TensorId write() override { return apply("Concat", inputs(), {{"axis", int64_t{axis_or_channels(axis_)}}}); }

  std::optional<int> axis_;
};

class Shuffle final : public LayerOf<IShuffleLayer, LayerType::kSHUFFLE> {
 public:
  Shuffle(Draft& draft, const std::vector<TensorId>& inputs) : LayerOf(draft, inputs, "Shuffle") {}

  Permutation getFirstTranspose() const noexcept override { return first_; }
  void setFirstTranspose(Permutation permutation) noexcept override { edit(first_, permutation); }
  Dims getReshapeDimensions() const noexcept override { return reshape_.value_or(kInvalidDims); }
  void setReshapeDimensions(const Dims& dims) noexcept override { edit(reshape_, dims); }
  Permutation getSecondTranspose() const noexcept override { return second_; }
  void setSecondTranspose(Permutation permutation) noexcept override { edit(second_, permutation); }
  bool getZeroIsPlaceholder() const noexcept override { return zero_is_placeholder_; }
  void setZeroIsPlaceholder(bool placeholder) noexcept override { edit(zero_is_placeholder_, placeholder); }

 private:
  static constexpr Permutation kUnchanged{{0, 1, 2, 3, 4, 5, 6, 7}};

  static std::vector<int64_t> order_of(const Permutation& permutation, const Dims& shape) {
    return {permutation.order, permutation.order + to_extents(shape).size()};
  }

  TensorId write() override {
    const Dims before = to_dims(input_type().shape);
    Attributes attributes{{"first_transpose", order_of(first_, before)},
                          {"second_transpose", order_of(second_, reshape_.value_or(before))},
                          {"zero_is_placeholder", int64_t{zero_is_placeholder_}}};
    if (reshape_) attributes["reshape"] = to_extents(*reshape_);
    return apply({.domain = "stoker", .op = "Shuffle", .opset = 1, .inputs = inputs(), .attributes = attributes});
  }

  Permutation first_ = kUnchanged;
  std::optional<Dims> reshape_;
  Permutation second_ = kUnchanged;
  bool zero_is_placeholder_ = true;
};

}  // namespace

IConstantLayer* Network::addConstant(const Dims& dims, Weights weights) noexcept {
  return add<Constant>(__func__, {}, dims, weights);
}

IConcatenationLayer* Network::addConcatenation(ITensor* const* inputs, int32_t count) noexcept {
  return add<Concatenation>(__func__, std::span(inputs, inputs == nullptr ? 0 : std::max(count, 0)));
}

IShuffleLayer* Network::addShuffle(ITensor& input) noexcept { return add<Shuffle>(__func__, std::array{&input}); }

}  // namespace stoker::api
