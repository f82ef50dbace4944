// The layers that work on each element alone.
#include <array>
#include <cmath>
#include <limits>

#include "api/layers/layer.h"
#include "api/network.h"

namespace stoker::api {
namespace {

/// Each list is in the order of its enum. An empty name is a function that ONNX has no one operator for.
// clang-format off
const std::vector<std::string_view> kActivations{
    "Relu", "Sigmoid", "Tanh", "LeakyRelu", "Elu", "Selu", "Softsign", "Softplus", "Clip", "HardSigmoid", "",
    "ThresholdedRelu", "Gelu"};
const std::vector<std::string_view> kElementWise{
    "Add", "Mul", "Max", "Min", "Sub", "Div", "Pow", "", "And", "Or", "Xor", "Equal", "Greater", "Less"};
const std::vector<std::string_view> kUnary{
    "Exp", "Log", "Sqrt", "Reciprocal", "Abs", "Neg", "Sin", "Cos", "Tan", "Sinh", "Cosh", "Asin", "Acos", "Atan",
    "Asinh", "Acosh", "Atanh", "Ceil", "Floor", "Erf", "Not", "Sign", "Round", "IsInf", "IsNaN"};
// clang-format on

class Activation final : public LayerOf<IActivationLayer, LayerType::kACTIVATION> {
 public:
  explicit Activation(ActivationType type = {}) : type_(type) {}

  STOKER_SETTING(ActivationType, ActivationType, type_)
  float getAlpha() const noexcept override { return recalled(alpha_).value_or(defaults().alpha); }
  void setAlpha(float alpha) noexcept override { edit(alpha_, alpha); }
  float getBeta() const noexcept override { return recalled(beta_).value_or(defaults().beta); }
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
    const auto times = [&](float factor, TensorId y) { return apply("Mul", {y, coefficient(factor)}); };
    Attributes attributes;
    if (type_ == kSOFTPLUS || type_ == kSCALED_TANH)
      return times(alpha, apply(type_ == kSOFTPLUS ? "Softplus" : "Tanh", {times(beta, x)}));
    if (type_ == kCLIP) return apply("Clip", {x, coefficient(alpha), coefficient(beta)});
    if (type_ == kGELU_TANH) return apply("Gelu", {x}, {{"approximate", std::string("tanh")}});
    if (type_ == kSELU) attributes["gamma"] = beta;
    if (type_ == kHARD_SIGMOID) attributes["beta"] = beta;
    if (!attributes.empty() || type_ == kLEAKY_RELU || type_ == kELU || type_ == kTHRESHOLDED_RELU)
      attributes["alpha"] = alpha;
    return apply(item_at(kActivations, static_cast<int>(type_), "ActivationType"), {x}, attributes);
  }

  void read(ParsedNode& node) override {
    type_ = node.text("approximate") == "tanh" ? kGELU_TANH : node.find<ActivationType>(kActivations, node.op());
    alpha_ = node.real(type_ == kCLIP ? "min" : "alpha", defaults().alpha);
    beta_ = node.real(type_ == kCLIP ? "max" : type_ == kSELU ? "gamma" : "beta", defaults().beta);
    if (const auto least = node.numbers(1); least && !least->empty()) alpha_ = least->front();
    if (const auto most = node.numbers(2); most && !most->empty()) beta_ = most->front();
    node.expect(inputs().size() == 1);
  }

  ActivationType type_;
  std::optional<float> alpha_, beta_;
};

class ElementWise final : public LayerOf<IElementWiseLayer, LayerType::kELEMENTWISE> {
 public:
  explicit ElementWise(ElementWiseOperation operation = {}) : operation_(operation) {}

  STOKER_SETTING(ElementWiseOperation, Operation, operation_)

 private:
  TensorId write() override {
    const TensorIds pair = matched_inputs();
    if (operation_ != ElementWiseOperation::kFLOOR_DIV)
      return apply(item_at(kElementWise, static_cast<int>(operation_), "ElementWiseOperation"), pair);
    if (is_real(input_type().dtype)) return apply("Floor", {apply("Div", pair)});
    // Mod has the divisor's sign, so what is left after it divides exactly.
    return apply("Div", {apply("Sub", {pair[0], apply("Mod", pair)}), pair[1]});
  }

  void read(ParsedNode& node) override {
    operation_ = node.find<ElementWiseOperation>(kElementWise, node.op());
    node.expect(inputs().size() == 2);
  }

  ElementWiseOperation operation_;
};

class Unary final : public LayerOf<IUnaryLayer, LayerType::kUNARY> {
 public:
  explicit Unary(UnaryOperation operation = {}) : operation_(operation) {}

  STOKER_SETTING(UnaryOperation, Operation, operation_)

 private:
  TensorId write() override { return apply(item_at(kUnary, static_cast<int>(operation_), "UnaryOperation"), inputs()); }
  void read(ParsedNode& node) override { operation_ = node.find<UnaryOperation>(kUnary, node.op()); }

  UnaryOperation operation_;
};

class Scale final : public LayerOf<IScaleLayer, LayerType::kSCALE> {
 public:
  explicit Scale(ScaleMode mode = {}, const Weights& shift = {}, const Weights& scale = {}, const Weights& power = {},
                 std::optional<int> axis = {})
      : mode_(mode), shift_(shift), scale_(scale), power_(power), axis_(axis) {}

  STOKER_SETTING(ScaleMode, Mode, mode_)
  STOKER_SETTING(Weights, Shift, shift_)
  STOKER_SETTING(Weights, Scale, scale_)
  STOKER_SETTING(Weights, Power, power_)
  int32_t getChannelAxis() const noexcept override {
    return derived(-1, [&] { return axis_or_channels(axis_); });
  }
  void setChannelAxis(int32_t axis) noexcept override { edit(axis_, axis); }

 private:
  TensorId write() override {
    TensorId x = input();
    if (!scale_.empty()) x = apply("Mul", {x, coefficients(scale_, weights_shape(), "SCALE")});
    if (!shift_.empty()) x = apply("Add", {x, coefficients(shift_, weights_shape(), "SHIFT")});
    // Programs give a power of 1 for each channel, which would keep a batch norm from being folded.
    const std::vector<double> powers = to_numbers(power_.values);
    if (std::ranges::count(powers, 1) == powers.size()) return x;
    return apply("Pow", {x, coefficients(power_, weights_shape(), "POWER")});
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

  void read(ParsedNode& node) override {
    mode_ = ScaleMode::kCHANNEL;
    axis_ = 1;
    const double epsilon = node.real("epsilon", 1e-5F);
    node.real("momentum", 0);  // for training
    node.expect(inputs().size() == 1 && !node.flag("training_mode"));
    if (inputs().size() > 1) return;
    const auto term = [&](int position) { return node.numbers(position).value(); };
    const auto [gain, bias, mean, variance] = std::array{term(1), term(2), term(3), term(4)};
    std::vector<float> scale, shift;
    for (size_t channel = 0; channel < gain.size(); ++channel) {
      scale.push_back(static_cast<float>(gain[channel] / std::sqrt(variance.at(channel) + epsilon)));
      shift.push_back(static_cast<float>(bias.at(channel) - mean.at(channel) * scale.back()));
    }
    scale_ = HeldWeights({DType::f32, {std::ssize(gain)}, Bytes::adopt(std::move(scale))});
    shift_ = HeldWeights({DType::f32, {std::ssize(gain)}, Bytes::adopt(std::move(shift))});
  }

  ScaleMode mode_;
  HeldWeights shift_, scale_, power_;
  std::optional<int> axis_;
};

class ParametricRelu final : public LayerOf<IParametricReLULayer, LayerType::kPARAMETRIC_RELU> {
  TensorId write() override { return apply("PRelu", matched_inputs()); }
};

class Select final : public LayerOf<ISelectLayer, LayerType::kSELECT> {
  TensorId write() override {
    const TensorIds choices = matched_inputs(1);
    return apply("Where", {input(), choices[0], choices[1]});
  }
};

class Identity final : public LayerOf<IIdentityLayer, LayerType::kIDENTITY> {
  TensorId write() override {
    // Asking for 8 bits of a real tensor is leave to quantise it, as on any other layer.
    const std::optional<DType> wanted = wanted_type();
    return wanted && size_of(*wanted) > 1 ? cast(input(), *wanted) : input();
  }
};

class Cast final : public LayerOf<ICastLayer, LayerType::kCAST> {
 public:
  explicit Cast(DataType type = {}) : type_(type) {}

  STOKER_SETTING(DataType, ToType, type_)

 private:
  TensorId write() override { return cast(input(), to_element_type(type_)); }
  void read(ParsedNode& node) override {
    type_ = to_data_type(dtype_from_onnx(node.integer("to")).value_or(DType::f32));
    node.expect(node.flag("saturate", true));
  }

  DataType type_;
};

template <class Face, LayerType kType>
class Quantization final : public LayerOf<Face, kType> {
 public:
  explicit Quantization(DataType type = {}) : type_(type) {}

  STOKER_SETTING(int32_t, Axis, axis_)
  STOKER_SETTING(DataType, ToType, type_)

 private:
  static constexpr bool kQuantizes = kType == LayerType::kQUANTIZE;

  Layer::Ports ports() const override { return {.most_inputs = 3}; }

  TensorId write() override {
    const DType type = this->wanted_type().value_or(to_element_type(type_));
    Layer::Attributes attributes{{"axis", int64_t{axis_}}, {"output_dtype", static_cast<int64_t>(type)}};
    TensorIds operands{this->input(), this->input(1), this->input(2)};
    const TensorType x = this->input_type();
    const Extents scale = this->input_type(1).shape;
    if (const DType stored = kQuantizes ? type : x.dtype; this->has_input(2) && this->input_type(2).dtype != stored)
      operands[2] = this->cast(operands[2], stored);

    const bool is_blocked = std::ranges::count(scale, 1) + 1 < scale.size() && scale.size() == x.shape.size();
    if (is_blocked) {
      const auto axis = std::ranges::mismatch(scale, x.shape).in1 - scale.begin();
      STOKER_CHECK(axis < scale.size() && scale[axis] > 0 && x.shape[axis] > 0,
                   "scales of the shape {} are not those of blocks of {}", to_string(scale), to_string(x.shape));
      attributes["axis"] = int64_t{axis};
      attributes["block_size"] = (x.shape[axis] + scale[axis] - 1) / scale[axis];
    } else if (scale.size() > 1) {
      for (TensorId& parameter : std::span(operands).subspan(1))
        if (parameter != kAbsent) parameter = this->apply("Reshape", {parameter, this->list({-1})});
    }
    return this->apply(kQuantizes ? "QuantizeLinear" : "DequantizeLinear", operands, attributes);
  }

  void read(ParsedNode& node) override {
    axis_ = static_cast<int32_t>(node.integer("axis", 1));
    type_ = to_data_type(this->draft().type_of(this->output()).dtype);
    node.integer("output_dtype");  // it is in the result's type
    node.expect(node.flag("saturate", true) && node.integer("block_size") == 0);
  }

  DataType type_;
  int32_t axis_ = -1;
};

using Quantize = Quantization<IQuantizeLayer, LayerType::kQUANTIZE>;
using Dequantize = Quantization<IDequantizeLayer, LayerType::kDEQUANTIZE>;

}  // namespace

Recognitions pointwise_recognitions() {
  return {recognition<Activation>(kActivations, 1),
          recognition<ElementWise>(kElementWise),
          recognition<Unary>(kUnary),
          recognition<Scale>({"BatchNormalization"}, 1),
          recognition<ParametricRelu>({"PRelu"}),
          recognition<Select>({"Where"}),
          recognition<Identity>({"Identity"}),
          recognition<Cast>({"Cast"}),
          recognition<Quantize>({"QuantizeLinear"}),
          recognition<Dequantize>({"DequantizeLinear"})};
}

IActivationLayer* Network::addActivation(ITensor& input, ActivationType type) noexcept {
  return add<Activation>(__func__, {&input}, type);
}

IElementWiseLayer* Network::addElementWise(ITensor& a, ITensor& b, ElementWiseOperation operation) noexcept {
  return add<ElementWise>(__func__, {&a, &b}, operation);
}

IUnaryLayer* Network::addUnary(ITensor& input, UnaryOperation operation) noexcept {
  return add<Unary>(__func__, {&input}, operation);
}

IScaleLayer* Network::addScale(ITensor& input, ScaleMode mode, Weights shift, Weights scale, Weights power) noexcept {
  return add<Scale>(__func__, {&input}, mode, shift, scale, power);
}

IScaleLayer* Network::addScaleNd(ITensor& input, ScaleMode mode, Weights shift, Weights scale, Weights power,
                                 int32_t axis) noexcept {
  return add<Scale>(__func__, {&input}, mode, shift, scale, power, axis);
}

IParametricReLULayer* Network::addParametricReLU(ITensor& input, ITensor& slopes) noexcept {
  return add<ParametricRelu>(__func__, {&input, &slopes});
}

ISelectLayer* Network::addSelect(ITensor& condition, ITensor& then, ITensor& otherwise) noexcept {
  return add<Select>(__func__, {&condition, &then, &otherwise});
}

IIdentityLayer* Network::addIdentity(ITensor& input) noexcept { return add<Identity>(__func__, {&input}); }

ICastLayer* Network::addCast(ITensor& input, DataType type) noexcept { return add<Cast>(__func__, {&input}, type); }

IQuantizeLayer* Network::addQuantize(ITensor& input, ITensor& scale, DataType type) noexcept {
  return add<Quantize>(__func__, {&input, &scale}, type);
}

IDequantizeLayer* Network::addDequantize(ITensor& input, ITensor& scale, DataType type) noexcept {
  return add<Dequantize>(__func__, {&input, &scale}, type);
}

}  // namespace stoker::api
