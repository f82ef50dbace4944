// The layers that combine the elements along an axis.
#include <array>
#include <cmath>

#include "api/layers/layer.h"
#include "api/network.h"

namespace stoker::api {
namespace {

int64_t only_axis(uint32_t mask) {
  const Extents axes = axes_in(mask);
  STOKER_CHECK(axes.size() == 1, "expected a mask of one axis, found {:#b}", mask);
  return axes[0];
}

uint32_t mask_of(const ParsedNode& node, const Extents& axes) {
  uint32_t mask = 0;
  for (const int64_t axis : axes) mask |= 1U << node.wrapped(axis);
  return mask;
}

class MatrixMultiply final : public LayerOf<IMatrixMultiplyLayer, LayerType::kMATRIX_MULTIPLY> {
 public:
  explicit MatrixMultiply(MatrixOperation first = {}, MatrixOperation second = {}) : operations_{first, second} {}

  MatrixOperation getOperation(int32_t index) const noexcept override {
    return derived(MatrixOperation::kNONE, [&] { return item_at(operations_, index, "input"); });
  }
  void setOperation(int32_t index, MatrixOperation operation) noexcept override {
    change([&] { item_at(operations_, index, "input") = operation; });
  }

 private:
  TensorId write() override {
    Extents added_axes;
    TensorIds matrices = matched_inputs();
    for (const int side : {0, 1}) {
      if (operations_[side] == MatrixOperation::kTRANSPOSE) matrices[side] = transposed(matrices[side], side);
      if (operations_[side] != MatrixOperation::kVECTOR) continue;
      added_axes.push_back(side - 2);  // A row on the left, a column on the right.
      matrices[side] = apply("Unsqueeze", {matrices[side], list({added_axes.back()})});
    }
    const TensorId product = apply("MatMul", matrices);
    return added_axes.empty() ? product : apply("Squeeze", {product, list(added_axes)});
  }

  TensorId transposed(TensorId matrix, int side) {
    const int rank = input_rank(side);
    STOKER_CHECK(rank >= 2, "kTRANSPOSE needs two axes, and input {} has {}", side, rank);
    Extents order = counting(0, rank);
    std::swap(order[rank - 2], order[rank - 1]);
    return apply("Transpose", {matrix}, {{"perm", order}});
  }

  void read(ParsedNode& node) override {
    for (const int side : {0, 1}) {
      if (node.flag(side == 0 ? "transA" : "transB")) operations_[side] = MatrixOperation::kTRANSPOSE;
      if (input_rank(side) == 1) operations_[side] = MatrixOperation::kVECTOR;
    }
    node.real("beta", 1);  // of the bias
    node.expect(node.real("alpha", 1) == 1 && !node.has_input(2));
  }

  std::array<MatrixOperation, 2> operations_;
};

class Einsum final : public LayerOf<IEinsumLayer, LayerType::kEINSUM> {
 public:
  Einsum() = default;
  Einsum(const char* equation, size_t inputs) : equation_(required(equation, "the equation")) {
    STOKER_CHECK(inputs > 0, "expected at least one input");
  }

  const char* getEquation() const noexcept override { return recalled(equation_).c_str(); }
  bool setEquation(const char* equation) noexcept override { return edit(equation_, equation, equation != nullptr); }

 private:
  TensorId write() override { return apply("Einsum", matched_inputs(), {{"equation", equation_}}); }
  void read(ParsedNode& node) override { equation_ = node.text("equation"); }

  std::string equation_;
};

class SoftMax final : public LayerOf<ISoftMaxLayer, LayerType::kSOFTMAX> {
 public:
  uint32_t getAxes() const noexcept override {
    return derived(0, [&] { return mask(); });
  }
  void setAxes(uint32_t axes) noexcept override { edit(mask_, axes); }

 private:
  uint32_t mask() const { return mask_ ? *mask_ : 1U << axis_or_channels(std::nullopt); }

  TensorId write() override { return apply("Softmax", {input()}, {{"axis", only_axis(mask())}}); }

  void read(ParsedNode& node) override {
    const bool flattens = node.opset() < 13;
    const int axis = node.axis("axis", flattens ? 1 : -1);
    mask_ = 1U << axis;
    node.expect(!flattens || axis == input_rank() - 1);
  }

  std::optional<uint32_t> mask_;
};

class RaggedSoftMax final : public LayerOf<IRaggedSoftMaxLayer, LayerType::kRAGGED_SOFTMAX> {
  TensorId write() override {
    const TensorId positions = apply("Range", {integer(0), extent(input(), -1), integer(1)});
    const TensorId counted = apply("Less", {positions, cast(input(1), DType::i64)});
    const TensorId shares = apply("Softmax", {apply("Where", {counted, input(), coefficient(-INFINITY)})});
    return apply("Where", {counted, shares, coefficient(0)});
  }
};

const std::vector<std::string_view> kReductions{"ReduceSum",  "ReduceProd",    "ReduceMax",        "ReduceMin",
                                                "ReduceMean", "GlobalMaxPool", "GlobalAveragePool"};

class Reduce final : public LayerOf<IReduceLayer, LayerType::kREDUCE> {
 public:
  explicit Reduce(ReduceOperation operation = {}, uint32_t mask = 0, bool keeps = false)
      : operation_(operation), mask_(mask), keeps_(keeps) {}

  STOKER_SETTING(ReduceOperation, Operation, operation_)
  STOKER_SETTING(uint32_t, ReduceAxes, mask_)
  STOKER_SETTING(bool, KeepDimensions, keeps_)

 private:
  TensorId write() override {
    if (mask_ == 0) return input();
    const std::span operators = std::span(kReductions).first(static_cast<int>(ReduceOperation::kAVG) + 1);
    return apply(item_at(operators, static_cast<int>(operation_), "ReduceOperation"), {input(), list(axes_in(mask_))},
                 {{"keepdims", int64_t{keeps_}}});
  }

  void read(ParsedNode& node) override {
    const bool pools = node.op().starts_with("Global");
    operation_ = !pools                         ? node.find<ReduceOperation>(kReductions, node.op())
                 : node.op() == "GlobalMaxPool" ? ReduceOperation::kMAX
                                                : ReduceOperation::kAVG;
    keeps_ = node.flag("keepdims", true);
    Extents axes = node.list("axes", 1).value_or(Extents());
    if (!node.flag("noop_with_empty_axes") && axes.empty()) axes = counting(pools ? 2 : 0, input_rank());
    mask_ = mask_of(node, axes);
    node.expect(inputs().size() == 1);
  }

  ReduceOperation operation_;
  uint32_t mask_;
  bool keeps_;
};

class TopK final : public LayerOf<ITopKLayer, LayerType::kTOPK> {
 public:
  explicit TopK(TopKOperation operation = {}, int32_t k = -1, uint32_t mask = 0, DataType indices = DataType::kINT64)
      : operation_(operation), k_(k), mask_(mask), indices_(indices) {}

  STOKER_SETTING(TopKOperation, Operation, operation_)
  STOKER_SETTING(int32_t, K, k_)
  STOKER_SETTING(uint32_t, ReduceAxes, mask_)
  STOKER_INDICES_TYPE(indices_)

 private:
  Ports ports() const override { return {.most_inputs = 2, .outputs = 2}; }

  TensorId write() override {
    const TensorIds best =
        apply_for(2, "TopK", {input(), has_input(1) ? input(1) : list({k_})},
                  {{"axis", only_axis(mask_)}, {"largest", int64_t{operation_ == TopKOperation::kMAX}}});
    return yield({best[0], cast(best[1], to_dtype(indices_))});
  }

  void read(ParsedNode& node) override {
    operation_ = node.flag("largest", true) ? TopKOperation::kMAX : TopKOperation::kMIN;
    mask_ = 1U << node.axis("axis", -1);
    k_ = static_cast<int32_t>(node.weights(1) ? node.list("", 1).value().at(0) : node.integer("k", -1));
    node.flag("sorted");  // a sorted answer is always allowed
  }

  TopKOperation operation_;
  int32_t k_;
  uint32_t mask_;
  DataType indices_;
};

class Normalization final : public LayerOf<INormalizationLayer, LayerType::kNORMALIZATION> {
 public:
  explicit Normalization(uint32_t mask = 0, bool by_channel = true) : mask_(mask), by_channel_(by_channel) {}

  STOKER_SETTING(float, Epsilon, epsilon_)
  STOKER_SETTING(uint32_t, Axes, mask_)
  STOKER_SETTING(int64_t, NbGroups, groups_)
  DataType getComputePrecision() const noexcept override { return allowed_; }
  void setComputePrecision(DataType type) noexcept override { allowed_ = type; }
  bool isV2() const noexcept override { return by_channel_; }

 private:
  TensorId write() override {
    const TensorId x = cast(input(), DType::f32);
    const auto affine = [&](TensorId y, const std::function<TensorId(TensorId)>& fit) {
      return apply("Add", {apply("Mul", {y, fit(cast(input(1), DType::f32))}), fit(cast(input(2), DType::f32))});
    };
    if (groups_ == 1) return cast(affine(normalised(x, axes_in(mask_)), std::identity()), input_type().dtype);

    const auto by_group = [&](TensorId y) { return apply("Reshape", {y, list({0, groups_, -1})}); };
    TensorId y = normalised(by_group(x), {2});
    if (!by_channel_) y = affine(y, by_group);
    y = apply("Reshape", {y, apply("Shape", {x})});
    return cast(by_channel_ ? affine(y, std::identity()) : y, input_type().dtype);
  }

  TensorId normalised(TensorId x, const Extents& axes) {
    STOKER_CHECK(!axes.empty(), "expected a mask of at least one axis");
    const auto mean = [&](TensorId y) { return apply("ReduceMean", {y, list(axes)}); };
    const TensorId centred = apply("Sub", {x, mean(x)});
    const TensorId variance = mean(apply("Mul", {centred, centred}));
    return apply("Div", {centred, apply("Sqrt", {apply("Add", {variance, number(epsilon_, DType::f32)})})});
  }

  void read(ParsedNode& node) override {
    const bool is_layer_norm = node.op() == "LayerNormalization";
    mask_ = mask_of(node, counting(is_layer_norm ? node.axis("axis", -1) : 2, input_rank()));
    epsilon_ = node.real("epsilon", epsilon_);
    groups_ = node.integer("num_groups", 1);
    node.integer("stash_type");                  // it is FP32
    node.expect(is_layer_norm && has_input(2));  // the others' scales are vectors, which do not broadcast
  }

  uint32_t mask_;
  bool by_channel_;
  float epsilon_ = 1e-5F;
  int64_t groups_ = 1;
  DataType allowed_ = DataType::kFLOAT;
};

class Cumulative final : public LayerOf<ICumulativeLayer, LayerType::kCUMULATIVE> {
 public:
  explicit Cumulative(CumulativeOperation operation = {}, bool exclusive = false, bool reverse = false)
      : operation_(operation), exclusive_(exclusive), reverse_(reverse) {
    STOKER_CHECK(operation == CumulativeOperation::kSUM, "there is no CumulativeOperation {}",
                 static_cast<int>(operation));
  }

  STOKER_CHECKED_SETTING(CumulativeOperation, Operation, operation_, value == CumulativeOperation::kSUM)
  STOKER_SETTING(bool, Exclusive, exclusive_)
  STOKER_SETTING(bool, Reverse, reverse_)

 private:
  TensorId write() override {
    return apply("CumSum", inputs(), {{"exclusive", int64_t{exclusive_}}, {"reverse", int64_t{reverse_}}});
  }
  void read(ParsedNode& node) override {
    exclusive_ = node.flag("exclusive");
    reverse_ = node.flag("reverse");
  }

  CumulativeOperation operation_;
  bool exclusive_, reverse_;
};

}  // namespace

Recognitions reducing_recognitions() {
  return {recognition<MatrixMultiply>({"MatMul", "Gemm"}, 2),
          recognition<Einsum>({"Einsum"}),
          recognition<SoftMax>({"Softmax"}),
          recognition<Reduce>(kReductions, 1),
          recognition<TopK>({"TopK"}, 1),
          recognition<Normalization>({"LayerNormalization", "InstanceNormalization", "GroupNormalization"}),
          recognition<Cumulative>({"CumSum"})};
}

IMatrixMultiplyLayer* Network::addMatrixMultiply(ITensor& a, MatrixOperation read_a, ITensor& b,
                                                 MatrixOperation read_b) noexcept {
  return add<MatrixMultiply>(__func__, {&a, &b}, read_a, read_b);
}

IEinsumLayer* Network::addEinsum(ITensor* const* inputs, int32_t count, const char* equation) noexcept {
  return add<Einsum>(__func__, listed(inputs, count), equation, listed(inputs, count).size());
}

ISoftMaxLayer* Network::addSoftMax(ITensor& input) noexcept { return add<SoftMax>(__func__, {&input}); }

IRaggedSoftMaxLayer* Network::addRaggedSoftMax(ITensor& input, ITensor& bounds) noexcept {
  return add<RaggedSoftMax>(__func__, {&input, &bounds});
}

IReduceLayer* Network::addReduce(ITensor& input, ReduceOperation operation, uint32_t axes, bool keeps) noexcept {
  return add<Reduce>(__func__, {&input}, operation, axes, keeps);
}

ITopKLayer* Network::addTopK(ITensor& input, TopKOperation operation, int32_t k, uint32_t axes,
                             DataType indices) noexcept {
  return add<TopK>(__func__, {&input}, operation, k, axes, indices);
}

INormalizationLayer* Network::addNormalization(ITensor& input, ITensor& scale, ITensor& bias, uint32_t axes) noexcept {
  return add<Normalization>(__func__, {&input, &scale, &bias}, axes, false);
}

INormalizationLayer* Network::addNormalizationV2(ITensor& input, ITensor& scale, ITensor& bias,
                                                 uint32_t axes) noexcept {
  return add<Normalization>(__func__, {&input, &scale, &bias}, axes, true);
}

ICumulativeLayer* Network::addCumulative(ITensor& input, ITensor& axis, CumulativeOperation operation, bool exclusive,
                                         bool reverse) noexcept {
  return add<Cumulative>(__func__, {&input, &axis}, operation, exclusive, reverse);
}

}  // namespace stoker::api
