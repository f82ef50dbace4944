// Activation, elementwise and scale.
#include <array>
#include <limits>
#include <optional>

#include "api/layer.h"
#include "api/network.h"

namespace stoker::api {

using namespace nvinfer1;

namespace {

class Activation final : public LayerOf<IActivationLayer, LayerType::kACTIVATION> {
 public:
  Activation(Draft& draft, const std::vector<TensorId>& inputs, ActivationType type)
      : LayerOf(draft, inputs, "Activation"), type_(type) {}

  ActivationType getActivationType() const noexcept override { return type_; }
  void setActivationType(ActivationType type) noexcept override { edit(type_, type); }
  float getAlpha() const noexcept override { return alpha_.value_or(defaults().alpha); }
  void setAlpha(float alpha) noexcept override { edit(alpha_, alpha); }
  float getBeta() const noexcept override { return beta_.value_or(defaults().beta); }
  void setBeta(float beta) noexcept override { edit(beta_, beta); }

 private:
  using enum ActivationType;

  struct Parameters {
    float alpha, beta;
  };

  Parameters defaults() const {
    switch (type_) {
      case kLEAKY_RELU:
        return {0.01F, 0};
      case kSELU:
        return {1.67326319F, 1.05070102F};
      case kCLIP:
        return {std::numeric_limits<float>::lowest(), std::numeric_limits<float>::max()};
      case kHARD_SIGMOID:
        return {0.2F, 0.5F};
      default:
        return {1, 1};
    }
  }

  TensorId write() override {
    const TensorId x = input();
    const float alpha = getAlpha();
    const float beta = getBeta();
    switch (type_) {
      case kRELU:
        return apply("Relu", {x});
      case kSIGMOID:
        return apply("Sigmoid", {x});
      case kTANH:
        return apply("Tanh", {x});
      case kLEAKY_RELU:
        return apply("LeakyRelu", {x}, {{"alpha", alpha}});
      case kELU:
        return apply("Elu", {x}, {{"alpha", alpha}});
      case kSELU:
        return apply("Selu", {x}, {{"alpha", alpha}, {"gamma", beta}});
      case kSOFTSIGN:
        return apply("Softsign", {x});
      case kSOFTPLUS:
        return times(alpha, apply("Softplus", {times(beta, x)}));
      case kCLIP:
        return apply("Clip", {x, coefficient(alpha), coefficient(beta)});
      case kHARD_SIGMOID:
        return apply("HardSigmoid", {x}, {{"alpha", alpha}, {"beta", beta}});
      case kSCALED_TANH:
        return times(alpha, apply("Tanh", {times(beta, x)}));
      case kTHRESHOLDED_RELU:
        return apply("ThresholdedRelu", {x}, {{"alpha", alpha}});
      case kGELU_ERF:
        return apply("Gelu", {x});
      case kGELU_TANH:
        return apply("Gelu", {x}, {{"approximate", std::string("tanh")}});
    }
    fail("there is no ActivationType {}", static_cast<int>(type_));
  }

  TensorId times(float factor, TensorId x) { return apply("Mul", {x, coefficient(factor)}); }

  ActivationType type_;
  std::optional<float> alpha_, beta_;
};

class ElementWise final : public LayerOf<IElementWiseLayer, LayerType::kELEMENTWISE> {
 public:
  ElementWise(Draft& draft, const std::vector<TensorId>& inputs, ElementWiseOperation operation)
      : LayerOf(draft, inputs, "ElementWise"), operation_(operation) {}

  ElementWiseOperation getOperation() const noexcept override { return operation_; }
  void setOperation(ElementWiseOperation operation) noexcept override { edit(operation_, operation); }

 private:
  TensorId write() override {
    static constexpr std::array kOperators{"Add", "Mul", "Max", "Min", "Sub",   "Div",     "Pow",
                                           "",    "And", "Or",  "Xor", "Equal", "Greater", "Less"};
    if (operation_ == ElementWiseOperation::kFLOOR_DIV) return floor_divide();
    return apply(item_at(kOperators, static_cast<int>(operation_), "ElementWiseOperation"), inputs());
  }

  TensorId floor_divide() {
    if (is_real(input_type().dtype)) return apply("Floor", {apply("Div", inputs())});
    // Mod has the divisor's sign, so what is left after it divides exactly.
    return apply("Div", {apply("Sub", {input(0), apply("Mod", inputs())}), input(1)});
  }

  ElementWiseOperation operation_;
};

class Scale final : public LayerOf<IScaleLayer, LayerType::kSCALE> {
 public:
  Scale(Draft& draft, const std::vector<TensorId>& inputs, ScaleMode mode, const Weights& shift, const Weights& scale,
        const Weights& power)
      : LayerOf(draft, inputs, "Scale"),
        mode_(mode),
        shift_(to_tensor(shift)),
        scale_(to_tensor(scale)),
        power_(to_tensor(power)) {}

  ScaleMode getMode() const noexcept override { return mode_; }
  void setMode(ScaleMode mode) noexcept override { edit(mode_, mode); }
  Weights getShift() const noexcept override { return to_weights(shift_); }
  void setShift(Weights shift) noexcept override { edit(shift_, shift); }
  Weights getScale() const noexcept override { return to_weights(scale_); }
  void setScale(Weights scale) noexcept override { edit(scale_, scale); }
  Weights getPower() const noexcept override { return to_weights(power_); }
  void setPower(Weights power) noexcept override { edit(power_, power); }
  int32_t getChannelAxis() const noexcept override {
    return guard(log(), __func__, -1, [&] { return axis_or_channels(axis_); });
  }
  void setChannelAxis(int32_t axis) noexcept override { edit(axis_, axis); }

 private:
  TensorId write() override {
    TensorId x = input();
    const auto term = [&](const char* op, const HostTensor& weights, const char* what) {
      if (weights.count() > 0) x = apply(op, {x, coefficients(reshaped(weights, weights_shape(), what))});
    };
    term("Mul", scale_, "scale");
    term("Add", shift_, "shift");
    term("Pow", power_, "power");
    return x;
  }

  Extents weights_shape() const {
    if (mode_ == ScaleMode::kUNIFORM) return {};
    Extents shape = input_type().shape;
    const int axis = axis_or_channels(axis_);
    item_at(shape, axis, "axis");
    shape.erase(shape.begin(), shape.begin() + axis);
    if (mode_ == ScaleMode::kCHANNEL) std::fill(shape.begin() + 1, shape.end(), 1);
    STOKER_CHECK(std::ranges::count(shape, -1) == 0, "the axes that the weights cover must be fixed, found {}",
                 to_string(shape));
    return shape;
  }

  ScaleMode mode_;
  HostTensor shift_, scale_, power_;
  std::optional<int> axis_;
};

}  // namespace

IActivationLayer* Network::addActivation(ITensor& input, ActivationType type) noexcept {
  return add<Activation>(__func__, std::array{&input}, type);
}

IElementWiseLayer* Network::addElementWise(ITensor& a, ITensor& b, ElementWiseOperation operation) noexcept {
  return add<ElementWise>(__func__, std::array{&a, &b}, operation);
}

IScaleLayer* Network::addScale(ITensor& input, ScaleMode mode, Weights shift, Weights scale, Weights power) noexcept {
  return add<Scale>(__func__, std::array{&input}, mode, shift, scale, power);
}

}  // namespace stoker::api
