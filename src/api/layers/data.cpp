// The layers that hold, make or rearrange data.
#include "api/layers/layer.h"
#include "api/network.h"

namespace stoker::api {
namespace {

class Constant final : public LayerOf<IConstantLayer, LayerType::kCONSTANT> {
 public:
  Constant(const Dims& dims, const Weights& weights) : shape_(to_extents(dims)), weights_(weights) {
    if (weights.count == 0) weights_.values.dtype = to_element_type(weights.type);
  }
  explicit Constant(const HostTensor& weights) : shape_(weights.shape), weights_(weights) {}

  STOKER_SETTING(Weights, Weights, weights_)
  Dims getDimensions() const noexcept override {
    return derived(kInvalidDims, [&] { return to_dims(shape_); });
  }
  void setDimensions(const Dims& dims) noexcept override {
    change([&] { shape_ = to_extents(dims); });
  }

 private:
  TensorId write() override { return constant(weights_, shape_, "CONSTANT"); }

  Extents shape_;
  HeldWeights weights_;
};

class Fill final : public LayerOf<IFillLayer, LayerType::kFILL> {
 public:
  Fill(const Dims& dims, FillOperation operation, DataType type) : dims_(dims), operation_(operation), type_(type) {}

  STOKER_SETTING(Dims, Dimensions, dims_)
  STOKER_SETTING(FillOperation, Operation, operation_)
  STOKER_SETTING(DataType, ToType, type_)
  double getAlpha() const noexcept override { return as<double>(alpha_); }
  void setAlpha(double alpha) noexcept override { edit(alpha_, alpha); }
  double getBeta() const noexcept override { return as<double>(beta_); }
  void setBeta(double beta) noexcept override { edit(beta_, beta); }
  int64_t getAlphaInt64() const noexcept override { return as<int64_t>(alpha_); }
  void setAlphaInt64(int64_t alpha) noexcept override { edit(alpha_, alpha); }
  int64_t getBetaInt64() const noexcept override { return as<int64_t>(beta_); }
  void setBetaInt64(int64_t beta) noexcept override { edit(beta_, beta); }
  bool isAlphaBetaInt64() const noexcept override { return std::holds_alternative<int64_t>(alpha_); }

 private:
  using Number = std::variant<double, int64_t>;

  template <class T>
  static T as(const Number& number) noexcept {
    const auto* real = std::get_if<double>(&number);
    return real ? static_cast<T>(*real) : static_cast<T>(*std::get_if<int64_t>(&number));
  }

  Ports ports() const override { return {.most_inputs = 3}; }

  TensorId write() override {
    const DType type = wanted_type().value_or(to_dtype(type_));
    const auto parameter = [&](int index, const Number& setting) {
      if (has_input(index)) return cast(input(index), type);
      return is_real(type) ? number(as<double>(setting), type) : cast(integer(as<int64_t>(setting)), type);
    };
    const TensorId shape = input_or(0, dims_);
    const TensorId alpha = parameter(1, alpha_);
    const TensorId beta = parameter(2, beta_);
    if (operation_ == FillOperation::kLINSPACE) return apply("stoker.Linspace", {shape, alpha, beta});
    const bool is_uniform = operation_ == FillOperation::kRANDOM_UNIFORM;
    STOKER_CHECK(is_uniform || operation_ == FillOperation::kRANDOM_NORMAL, "there is no FillOperation {}",
                 static_cast<int>(operation_));
    const TensorId draws = apply(is_uniform ? "RandomUniformLike" : "RandomNormalLike",
                                 {apply("ConstantOfShape", {shape})}, {{"dtype", static_cast<int64_t>(type)}});
    return apply("Add", {apply("Mul", {draws, is_uniform ? apply("Sub", {beta, alpha}) : beta}), alpha});
  }

  Dims dims_;
  FillOperation operation_;
  DataType type_;
  Number alpha_ = 0.0, beta_ = 1.0;
};

class Shape final : public LayerOf<IShapeLayer, LayerType::kSHAPE> {
  TensorId write() override { return apply("Shape", inputs()); }
};

class Assertion final : public LayerOf<IAssertionLayer, LayerType::kASSERTION> {
 public:
  explicit Assertion(const char* message) : message_(text_or_empty(message)) {}

  const char* getMessage() const noexcept override { return message_.c_str(); }
  void setMessage(const char* message) noexcept override { edit(message_, text_or_empty(message)); }

 private:
  Ports ports() const override { return {.outputs = 0}; }

  TensorId write() override {
    apply_for(0, "stoker.Assertion", inputs(), {{"message", message_}});
    return kAbsent;
  }

  std::string message_;
};

class Concatenation final : public LayerOf<IConcatenationLayer, LayerType::kCONCATENATION> {
 public:
  Concatenation() = default;
  explicit Concatenation(size_t inputs) { STOKER_CHECK(inputs > 0, "expected at least one input"); }

  int32_t getAxis() const noexcept override {
    return derived(-1, [&] { return axis_or_channels(axis_); });
  }
  void setAxis(int32_t axis) noexcept override { edit(axis_, axis); }

 private:
  TensorId write() override { return apply("Concat", matched_inputs(), {{"axis", int64_t{axis_or_channels(axis_)}}}); }
  void read(ParsedNode& node) override { axis_ = node.axis("axis", 1); }

  std::optional<int> axis_;
};

class Shuffle final : public LayerOf<IShuffleLayer, LayerType::kSHUFFLE> {
 public:
  STOKER_SETTING(Permutation, FirstTranspose, first_)
  STOKER_SETTING(Dims, ReshapeDimensions, reshape_)
  STOKER_SETTING(Permutation, SecondTranspose, second_)
  STOKER_SETTING(bool, ZeroIsPlaceholder, zero_is_placeholder_)

 private:
  static constexpr Permutation kUnchanged{{0, 1, 2, 3, 4, 5, 6, 7}};

  static Extents order_of(const Permutation& permutation, int64_t rank) {
    STOKER_CHECK(rank >= 0 && rank <= Dims::MAX_DIMS, "expected a fixed rank of at most {}, found {}", Dims::MAX_DIMS,
                 rank);
    return {permutation.order, permutation.order + rank};
  }

  Ports ports() const override { return {.most_inputs = 2}; }

  TensorId write() override {
    const bool reshapes = has_input(1) || reshape_.nbDims >= 0;
    const int64_t rank = has_input(1) ? item_at(input_type(1).shape, 0, "axis")
                         : reshapes   ? reshape_.nbDims
                                      : input_rank();
    return apply("stoker.Shuffle", {input(), reshapes ? input_or(1, reshape_) : kAbsent},
                 {{"first_transpose", order_of(first_, input_rank())},
                  {"second_transpose", order_of(second_, rank)},
                  {"zero_is_placeholder", int64_t{zero_is_placeholder_}}});
  }

  void read(ParsedNode& node) override {
    zero_is_placeholder_ = !node.flag("allowzero");
    if (node.op() == "Transpose") {
      Extents reversed = counting(0, input_rank());
      std::ranges::reverse(reversed);
      const Dims order = to_dims(node.integers("perm", reversed));
      std::copy_n(order.d, order.nbDims, first_.order);
    } else if (node.op() == "Flatten") {
      node.integer("axis");  // it is in the result's shape
      reshape_ = to_dims(draft().type_of(output()).shape);
      node.expect(reshape_.d[0] >= 0 || reshape_.d[1] >= 0);
    } else if (const auto shape = node.list("shape", 1)) {
      reshape_ = to_dims(*shape);
    }
  }

  Permutation first_ = kUnchanged;
  Dims reshape_ = kInvalidDims;
  Permutation second_ = kUnchanged;
  bool zero_is_placeholder_ = true;
};

class Squeeze final : public LayerOf<ISqueezeLayer, LayerType::kSQUEEZE> {
  TensorId write() override { return apply("Squeeze", inputs()); }
};

class Unsqueeze final : public LayerOf<IUnsqueezeLayer, LayerType::kUNSQUEEZE> {
  TensorId write() override { return apply("Unsqueeze", inputs()); }
};

}  // namespace

std::unique_ptr<Layer> make_constant(const HostTensor& weights) { return std::make_unique<Constant>(weights); }

Recognitions data_recognitions() {
  return {recognition<Shape>({"Shape"}), recognition<Concatenation>({"Concat"}),
          recognition<Shuffle>({"Reshape", "Transpose", "Flatten"}, 1), recognition<Squeeze>({"Squeeze"}),
          recognition<Unsqueeze>({"Unsqueeze"})};
}

IConstantLayer* Network::addConstant(const Dims& dims, Weights weights) noexcept {
  return add<Constant>(__func__, {}, dims, weights);
}

IFillLayer* Network::addFill(const Dims& dims, FillOperation operation, DataType type) noexcept {
  return add<Fill>(__func__, {}, dims, operation, type);
}

IShapeLayer* Network::addShape(ITensor& input) noexcept { return add<Shape>(__func__, {&input}); }

IAssertionLayer* Network::addAssertion(ITensor& condition, const char* message) noexcept {
  return add<Assertion>(__func__, {&condition}, message);
}

IConcatenationLayer* Network::addConcatenation(ITensor* const* inputs, int32_t count) noexcept {
  return add<Concatenation>(__func__, listed(inputs, count), listed(inputs, count).size());
}

IShuffleLayer* Network::addShuffle(ITensor& input) noexcept { return add<Shuffle>(__func__, {&input}); }

ISqueezeLayer* Network::addSqueeze(ITensor& input, ITensor& axes) noexcept {
  return add<Squeeze>(__func__, {&input, &axes});
}

IUnsqueezeLayer* Network::addUnsqueeze(ITensor& input, ITensor& axes) noexcept {
  return add<Unsqueeze>(__func__, {&input, &axes});
}

}  // namespace stoker::api
