// Convolution, deconvolution, pooling and LRN.
#include "api/layers/layer.h"
#include "api/network.h"

namespace stoker::api {
namespace {

template <class Face, LayerType kType>
class Window : public LayerOf<Face, kType> {
 public:
  explicit Window(const Dims& size) { fit_to(size); }

  STOKER_SETTING(Dims, StrideNd, stride_)
  STOKER_SETTING(Dims, PrePadding, before_)
  STOKER_SETTING(Dims, PostPadding, after_)
  STOKER_SETTING(PaddingMode, PaddingMode, mode_)

 protected:
  Dims uniform(int64_t value) const { return to_dims(Extents(to_extents(size_).size(), value)); }
  bool rounds_up() const { return mode_ == PaddingMode::kEXPLICIT_ROUND_UP; }

  /// With `pads_to_round_up`, rounding up is said as more padding.
  Layer::Attributes geometry(bool pads_to_round_up) const {
    Layer::Attributes attributes{{"kernel_shape", to_extents(size_)}, {"strides", to_extents(stride_)}};
    if (mode_ == PaddingMode::kSAME_UPPER || mode_ == PaddingMode::kSAME_LOWER) {
      attributes["auto_pad"] = std::string(mode_ == PaddingMode::kSAME_UPPER ? "SAME_UPPER" : "SAME_LOWER");
    } else {
      Extents pads = to_extents(before_);
      for (int axis = 0; const int64_t padding : to_extents(after_))
        pads.push_back(padding + (pads_to_round_up && rounds_up() ? stride_.d[axis++] - 1 : 0));
      attributes["pads"] = pads;
    }
    return attributes;
  }

  void read_geometry(ParsedNode& node, const Extents& size) {
    fit_to(to_dims(node.integers("kernel_shape", size)));
    stride_ = to_dims(node.integers("strides", to_extents(stride_)));
    const Extents pads = node.integers("pads", Extents(2 * to_extents(size_).size()));
    before_ = to_dims(std::span(pads).first(pads.size() / 2));
    after_ = to_dims(std::span(pads).last(pads.size() / 2));
    const std::string automatic = node.text("auto_pad");
    if (node.flag("ceil_mode")) mode_ = PaddingMode::kEXPLICIT_ROUND_UP;
    if (automatic == "SAME_UPPER") mode_ = PaddingMode::kSAME_UPPER;
    if (automatic == "SAME_LOWER") mode_ = PaddingMode::kSAME_LOWER;
  }

  Dims size_{};

 private:
  void fit_to(const Dims& size) {
    size_ = size;
    stride_ = uniform(1);
    before_ = after_ = uniform(0);
  }

  Dims stride_{}, before_{}, after_{};
  PaddingMode mode_ = PaddingMode::kEXPLICIT_ROUND_DOWN;
};

template <class Face, LayerType kType>
class Filter final : public Window<Face, kType> {
 public:
  explicit Filter(int64_t maps = 0, const Dims& size = {}, const Weights& kernel = {}, const Weights& bias = {})
      : Window<Face, kType>(size), maps_(maps), dilation_(this->uniform(1)), kernel_(kernel), bias_(bias) {}

  STOKER_SETTING(int64_t, NbOutputMaps, maps_)
  STOKER_SETTING(int64_t, NbGroups, groups_)
  STOKER_SETTING(Dims, KernelSizeNd, this->size_)
  STOKER_SETTING(Dims, DilationNd, dilation_)
  STOKER_SETTING(Weights, KernelWeights, kernel_)
  STOKER_SETTING(Weights, BiasWeights, bias_)

 private:
  static constexpr bool kTransposed = kType == LayerType::kDECONVOLUTION;

  Layer::Ports ports() const override { return {.most_inputs = 3}; }

  TensorId write() override {
    TensorIds operands{this->input(), this->input(1), this->input(2)};
    if (operands[1] == kAbsent) operands[1] = this->coefficients(kernel_, kernel_shape(), "KERNEL");
    if (operands[2] == kAbsent && !bias_.empty()) operands[2] = this->coefficients(bias_, {maps_}, "BIAS");
    Layer::Attributes attributes = this->geometry(!kTransposed);
    attributes.insert({{"dilations", to_extents(dilation_)}, {"group", groups_}});
    return this->apply(kTransposed ? "ConvTranspose" : "Conv", operands, attributes);
  }

  Extents kernel_shape() const {
    const Extents image = this->input_type().shape;
    Extents shape = to_extents(this->size_);
    STOKER_CHECK(image.size() == shape.size() + 2 && image[1] >= 0,
                 "expected an input of a batch, a fixed number of channels and {} more axes, found {}", shape.size(),
                 to_string(image));
    STOKER_CHECK(groups_ > 0 && image[1] % groups_ == 0 && maps_ % groups_ == 0,
                 "{} channels and {} output maps do not make {} groups", image[1], maps_, groups_);
    shape.insert(shape.begin(), {kTransposed ? image[1] : maps_, (kTransposed ? maps_ : image[1]) / groups_});
    return shape;
  }

  void read(ParsedNode& node) override {
    const std::optional<HostTensor> kernel = this->has_input(1) ? std::nullopt : node.weights(1);
    const Extents shape = kernel ? kernel->shape : this->input_type(1).shape;
    STOKER_CHECK(shape.size() > 2, "expected a kernel of three or more axes, found {}", to_string(shape));
    this->read_geometry(node, {shape.begin() + 2, shape.end()});
    groups_ = node.integer("group", 1);
    maps_ = kTransposed ? shape[1] * groups_ : shape[0];
    dilation_ = to_dims(node.integers("dilations", to_extents(this->uniform(1))));
    if (kernel) kernel_ = HeldWeights(*kernel);
    if (const auto bias = node.weights(2); bias && !this->has_input(2)) bias_ = HeldWeights(*bias);
  }

  int64_t maps_;
  int64_t groups_ = 1;
  Dims dilation_;
  HeldWeights kernel_, bias_;
};

using Convolution = Filter<IConvolutionLayer, LayerType::kCONVOLUTION>;
using Deconvolution = Filter<IDeconvolutionLayer, LayerType::kDECONVOLUTION>;

class Pooling final : public Window<IPoolingLayer, LayerType::kPOOLING> {
 public:
  explicit Pooling(PoolingType type = {}, const Dims& size = {}) : Window(size), type_(type) {}

  STOKER_SETTING(PoolingType, PoolingType, type_)
  STOKER_SETTING(Dims, WindowSizeNd, size_)
  STOKER_SETTING(float, BlendFactor, blend_)
  STOKER_SETTING(bool, AverageCountExcludesPadding, excludes_padding_)

 private:
  TensorId write() override {
    switch (type_) {
      case PoolingType::kMAX:
        return pool(false);
      case PoolingType::kAVERAGE:
        return pool(true);
      case PoolingType::kMAX_AVERAGE_BLEND:
        return apply("Add", {apply("Mul", {pool(false), coefficient(1 - blend_)}),
                             apply("Mul", {pool(true), coefficient(blend_)})});
    }
    fail("there is no PoolingType {}", static_cast<int>(type_));
  }

  TensorId pool(bool averages) {
    Attributes attributes = geometry(false);
    attributes["ceil_mode"] = int64_t{rounds_up()};
    if (averages) attributes["count_include_pad"] = int64_t{!excludes_padding_};
    return apply(averages ? "AveragePool" : "MaxPool", {input()}, attributes);
  }

  void read(ParsedNode& node) override {
    type_ = node.op() == "MaxPool" ? PoolingType::kMAX : PoolingType::kAVERAGE;
    read_geometry(node, {});
    excludes_padding_ = !node.flag("count_include_pad");
    node.expect(std::ranges::all_of(node.integers("dilations"), [](int64_t step) { return step == 1; }));
    node.integer("storage_order");  // of indices, which the layer does not have
  }

  PoolingType type_;
  float blend_ = 0;
  bool excludes_padding_ = true;
};

class Lrn final : public LayerOf<ILRNLayer, LayerType::kLRN> {
 public:
  explicit Lrn(int64_t window = 0, float alpha = 0, float beta = 0, float k = 0)
      : window_(window), alpha_(alpha), beta_(beta), k_(k) {}

  STOKER_SETTING(int64_t, WindowSize, window_)
  STOKER_SETTING(float, Alpha, alpha_)
  STOKER_SETTING(float, Beta, beta_)
  STOKER_SETTING(float, K, k_)

 private:
  TensorId write() override {
    return apply("LRN", {input()}, {{"size", window_}, {"alpha", alpha_}, {"beta", beta_}, {"bias", k_}});
  }

  void read(ParsedNode& node) override {
    window_ = node.integer("size");
    alpha_ = node.real("alpha", 0.0001F);
    beta_ = node.real("beta", 0.75F);
    k_ = node.real("bias", 1);
  }

  int64_t window_;
  float alpha_, beta_, k_;
};

}  // namespace

Recognitions window_recognitions() {
  return {recognition<Convolution>({"Conv"}, 1), recognition<Deconvolution>({"ConvTranspose"}, 1),
          recognition<Pooling>({"MaxPool", "AveragePool"}), recognition<Lrn>({"LRN"})};
}

IConvolutionLayer* Network::addConvolutionNd(ITensor& input, int64_t maps, const Dims& size, Weights kernel,
                                             Weights bias) noexcept {
  return add<Convolution>(__func__, {&input}, maps, size, kernel, bias);
}

IDeconvolutionLayer* Network::addDeconvolutionNd(ITensor& input, int64_t maps, const Dims& size, Weights kernel,
                                                 Weights bias) noexcept {
  return add<Deconvolution>(__func__, {&input}, maps, size, kernel, bias);
}

IPoolingLayer* Network::addPoolingNd(ITensor& input, PoolingType type, const Dims& size) noexcept {
  return add<Pooling>(__func__, {&input}, type, size);
}

ILRNLayer* Network::addLRN(ITensor& input, int64_t window, float alpha, float beta, float k) noexcept {
  return add<Lrn>(__func__, {&input}, window, alpha, beta, k);
}

}  // namespace stoker::api
