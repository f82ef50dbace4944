// Convolution and pooling.
#include <array>

#include "api/layer.h"
#include "api/network.h"

namespace stoker::api {

using namespace nvinfer1;

namespace {

template <class Face, LayerType kType>
class Window : public LayerOf<Face, kType> {
 public:
  Window(Draft& draft, const std::vector<TensorId>& inputs, const char* kind, const Dims& size)
      : LayerOf<Face, kType>(draft, inputs, kind),
        size_(size),
        stride_(uniform(1)),
        before_(uniform(0)),
        after_(uniform(0)) {}

  Dims getStrideNd() const noexcept final { return stride_; }
  void setStrideNd(const Dims& stride) noexcept final { this->edit(stride_, stride); }
  Dims getPrePadding() const noexcept final { return before_; }
  void setPrePadding(const Dims& padding) noexcept final { this->edit(before_, padding); }
  Dims getPostPadding() const noexcept final { return after_; }
  void setPostPadding(const Dims& padding) noexcept final { this->edit(after_, padding); }
  PaddingMode getPaddingMode() const noexcept final { return mode_; }
  void setPaddingMode(PaddingMode mode) noexcept final { this->edit(mode_, mode); }

 protected:
  const Dims& size() const { return size_; }
  void set_size(const Dims& size) { this->edit(size_, size); }
  Dims uniform(int64_t value) const { return to_dims(Extents(to_extents(size_).size(), value)); }

  Layer::Attributes geometry() const {
    Layer::Attributes attributes{{"kernel_shape", to_extents(size_)}, {"strides", to_extents(stride_)}};
    if (mode_ == PaddingMode::kSAME_UPPER || mode_ == PaddingMode::kSAME_LOWER) {
      attributes["auto_pad"] = std::string(mode_ == PaddingMode::kSAME_UPPER ? "SAME_UPPER" : "SAME_LOWER");
    } else {
      Extents pads = to_extents(before_);
      for (const int64_t padding : to_extents(after_)) pads.push_back(padding);
      attributes["pads"] = pads;
    }
    return attributes;
  }

 private:
  Dims size_, stride_, before_, after_;
  PaddingMode mode_ = PaddingMode::kEXPLICIT_ROUND_DOWN;
};

class Convolution final : public Window<IConvolutionLayer, LayerType::kCONVOLUTION> {
 public:
  Convolution(Draft& draft, const std::vector<TensorId>& inputs, int64_t maps, const Dims& size, const Weights& kernel,
              const Weights& bias)
      : Window(draft, inputs, "Convolution", size),
        maps_(maps),
        dilation_(uniform(1)),
        kernel_(to_tensor(kernel)),
        bias_(to_tensor(bias)) {}

  int64_t getNbOutputMaps() const noexcept override { return maps_; }
  void setNbOutputMaps(int64_t maps) noexcept override { edit(maps_, maps); }
  int64_t getNbGroups() const noexcept override { return groups_; }
  void setNbGroups(int64_t groups) noexcept override { edit(groups_, groups); }
  Dims getKernelSizeNd() const noexcept override { return size(); }
  void setKernelSizeNd(const Dims& size) noexcept override { set_size(size); }
  Dims getDilationNd() const noexcept override { return dilation_; }
  void setDilationNd(const Dims& dilation) noexcept override { edit(dilation_, dilation); }
  Weights getKernelWeights() const noexcept override { return to_weights(kernel_); }
  void setKernelWeights(Weights weights) noexcept override { edit(kernel_, weights); }
  Weights getBiasWeights() const noexcept override { return to_weights(bias_); }
  void setBiasWeights(Weights weights) noexcept override { edit(bias_, weights); }

 private:
  TensorId write() override {
    STOKER_CHECK(getPaddingMode() != PaddingMode::kEXPLICIT_ROUND_UP, "a convolution cannot round up");
    std::vector operands{input(), coefficients(reshaped(kernel_, kernel_shape(), "kernel"))};
    if (bias_.count() > 0) operands.push_back(coefficients(reshaped(bias_, {maps_}, "bias")));
    Attributes attributes = geometry();
    attributes.insert({{"dilations", to_extents(dilation_)}, {"group", groups_}});
    return apply("Conv", operands, attributes);
  }

  Extents kernel_shape() const {
    const Extents image = input_type().shape;
    Extents shape = to_extents(size());
    STOKER_CHECK(image.size() == shape.size() + 2 && image[1] >= 0,
                 "expected an input of a batch, a fixed number of channels and {} more axes, found {}", shape.size(),
                 to_string(image));
    STOKER_CHECK(groups_ > 0 && image[1] % groups_ == 0, "{} channels do not make {} groups", image[1], groups_);
    shape.insert(shape.begin(), {maps_, image[1] / groups_});
    return shape;
  }

  int64_t maps_;
  int64_t groups_ = 1;
  Dims dilation_;
  HostTensor kernel_, bias_;
};

class Pooling final : public Window<IPoolingLayer, LayerType::kPOOLING> {
 public:
  Pooling(Draft& draft, const std::vector<TensorId>& inputs, PoolingType type, const Dims& size)
      : Window(draft, inputs, "Pooling", size), type_(type) {}

  PoolingType getPoolingType() const noexcept override { return type_; }
  void setPoolingType(PoolingType type) noexcept override { edit(type_, type); }
  Dims getWindowSizeNd() const noexcept override { return size(); }
  void setWindowSizeNd(const Dims& size) noexcept override { set_size(size); }
  bool getAverageCountExcludesPadding() const noexcept override { return excludes_padding_; }
  void setAverageCountExcludesPadding(bool exclusive) noexcept override { edit(excludes_padding_, exclusive); }

 private:
  TensorId write() override {
    static constexpr std::array kOperators{"MaxPool", "AveragePool"};
    Attributes attributes = geometry();
    attributes["ceil_mode"] = int64_t{getPaddingMode() == PaddingMode::kEXPLICIT_ROUND_UP};
    if (type_ == PoolingType::kAVERAGE) attributes["count_include_pad"] = int64_t{!excludes_padding_};
    return apply(item_at(kOperators, static_cast<int>(type_), "PoolingType"), {input()}, attributes);
  }

  PoolingType type_;
  bool excludes_padding_ = true;
};

}  // namespace

IConvolutionLayer* Network::addConvolutionNd(ITensor& input, int64_t maps, const Dims& size, Weights kernel,
                                             Weights bias) noexcept {
  return add<Convolution>(__func__, std::array{&input}, maps, size, kernel, bias);
}

IPoolingLayer* Network::addPoolingNd(ITensor& input, PoolingType type, const Dims& size) noexcept {
  return add<Pooling>(__func__, std::array{&input}, type, size);
}

}  // namespace stoker::api
