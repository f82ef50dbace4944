// The layers that read their input on another grid: resize, grid sample, slice and padding.
#include <array>

#include "api/layers/layer.h"
#include "api/network.h"

namespace stoker::api {
namespace {

constexpr std::array<std::string_view, 3> kInterpolations{"nearest", "linear", "cubic"};

template <class Enum>
std::string name_in(std::span<const std::string_view> names, Enum value, const char* what) {
  return std::string(item_at(names, static_cast<int>(value), what));
}

class Resize final : public LayerOf<IResizeLayer, LayerType::kRESIZE> {
 public:
  STOKER_SETTING(InterpolationMode, ResizeMode, mode_)
  STOKER_SETTING(ResizeCoordinateTransformation, CoordinateTransformation, transform_)
  STOKER_SETTING(ResizeSelector, SelectorForSinglePixel, selector_)
  STOKER_SETTING(ResizeRoundMode, NearestRounding, rounding_)
  STOKER_SETTING(float, CubicCoeff, cubic_)
  STOKER_SETTING(bool, ExcludeOutside, excludes_outside_)

  Dims getOutputDimensions() const noexcept override { return recalled(size_); }
  void setOutputDimensions(const Dims& size) noexcept override {
    if (edit(size_, size)) scales_.clear();
  }
  int32_t getScales(int32_t size, float* scales) const noexcept override {
    const auto count = static_cast<int32_t>(recalled(scales_).size());
    if (count == 0 || (scales != nullptr && size < count)) return -1;
    if (scales != nullptr) std::ranges::copy(scales_, scales);
    return count;
  }
  void setScales(const float* scales, int32_t count) noexcept override {
    change([&] {
      STOKER_CHECK(count > 0, "expected a scale for each axis, found {}", count);
      scales_.assign(required(scales, "the address of the scales"), scales + count);
      size_ = kInvalidDims;
    });
  }

 private:
  static constexpr std::array<std::string_view, 3> kTransforms{"align_corners", "asymmetric", "half_pixel"};
  static constexpr std::array<std::string_view, 4> kRoundings{"round_prefer_ceil", "round_prefer_floor", "floor",
                                                              "ceil"};
  static constexpr const char* kUpperHalfPixel = "pytorch_half_pixel";

  Ports ports() const override { return {.most_inputs = 2}; }

  TensorId write() override {
    TensorIds operands{input(), kAbsent, kAbsent, kAbsent};
    if (has_input(1) || size_.nbDims >= 0)
      operands[3] = input_or(1, size_);
    else if (!scales_.empty())
      operands[2] = constant({DType::f32, {std::ssize(scales_)}, Bytes::adopt(scales_)});
    else
      return input();
    // The other transformations put a single pixel at 0 anyway.
    const bool is_upper =
        selector_ == ResizeSelector::kUPPER && transform_ == ResizeCoordinateTransformation::kHALF_PIXEL;
    return apply("Resize", operands,
                 {{"mode", name_in(kInterpolations, mode_, "InterpolationMode")},
                  {"coordinate_transformation_mode",
                   is_upper ? kUpperHalfPixel : name_in(kTransforms, transform_, "ResizeCoordinateTransformation")},
                  {"nearest_mode", name_in(kRoundings, rounding_, "ResizeRoundMode")},
                  {"cubic_coeff_a", cubic_},
                  {"exclude_outside", int64_t{excludes_outside_}}});
  }

  void read(ParsedNode& node) override {
    mode_ = node.choice<InterpolationMode>("mode", "nearest", kInterpolations);
    const std::string transform = node.text("coordinate_transformation_mode", "half_pixel");
    if (transform == kUpperHalfPixel) selector_ = ResizeSelector::kUPPER;
    transform_ =
        node.find<ResizeCoordinateTransformation>(kTransforms, transform == kUpperHalfPixel ? "half_pixel" : transform);
    rounding_ = node.choice<ResizeRoundMode>("nearest_mode", "round_prefer_floor", kRoundings);
    cubic_ = node.real("cubic_coeff_a", cubic_);
    excludes_outside_ = node.flag("exclude_outside");
    if (const auto size = node.list("sizes", 3)) size_ = to_dims(*size);
    if (const auto scales = node.numbers(2)) scales_.assign(scales->begin(), scales->end());
    node.expect(node.opset() >= 11 && inputs().size() == 1 && !node.flag("antialias"));
  }

  Dims size_ = kInvalidDims;
  std::vector<float> scales_;
  InterpolationMode mode_ = InterpolationMode::kNEAREST;
  ResizeCoordinateTransformation transform_ = ResizeCoordinateTransformation::kASYMMETRIC;
  ResizeSelector selector_ = ResizeSelector::kFORMULA;
  ResizeRoundMode rounding_ = ResizeRoundMode::kFLOOR;
  float cubic_ = -0.75F;
  bool excludes_outside_ = false;
};

class GridSample final : public LayerOf<IGridSampleLayer, LayerType::kGRID_SAMPLE> {
 public:
  STOKER_SETTING(InterpolationMode, InterpolationMode, mode_)
  STOKER_SETTING(bool, AlignCorners, aligns_corners_)
  STOKER_CHECKED_SETTING(SampleMode, SampleMode, outside_, value >= SampleMode::kCLAMP && value <= SampleMode::kREFLECT)

 private:
  static constexpr std::array<std::string_view, 5> kPaddings{"", "", "border", "zeros", "reflection"};

  TensorId write() override {
    return apply("GridSample", inputs(),
                 {{"mode", name_in(kInterpolations, mode_, "InterpolationMode")},
                  {"padding_mode", name_in(kPaddings, outside_, "SampleMode")},
                  {"align_corners", int64_t{aligns_corners_}}});
  }

  void read(ParsedNode& node) override {
    const std::string mode = node.text("mode", "linear");  // "bilinear" before opset 20
    mode_ = node.find<InterpolationMode>(kInterpolations, mode.substr(mode.starts_with("bi") ? 2 : 0));
    outside_ = node.choice<SampleMode>("padding_mode", "zeros", kPaddings);
    aligns_corners_ = node.flag("align_corners");
  }

  InterpolationMode mode_ = InterpolationMode::kLINEAR;
  SampleMode outside_ = SampleMode::kFILL;
  bool aligns_corners_ = false;
};

class Slice final : public LayerOf<ISliceLayer, LayerType::kSLICE> {
 public:
  explicit Slice(const Dims& start = kInvalidDims, const Dims& size = kInvalidDims, const Dims& stride = kInvalidDims)
      : start_(start), size_(size), stride_(stride) {}

  STOKER_SETTING(Dims, Start, start_)
  STOKER_SETTING(Dims, Size, size_)
  STOKER_SETTING(Dims, Stride, stride_)
  STOKER_SETTING(Dims, Axes, axes_)
  STOKER_SETTING(SampleMode, Mode, mode_)

 private:
  Ports ports() const override { return {.most_inputs = 6}; }

  TensorId write() override {
    static constexpr std::array<std::string_view, 5> kModes{"strict", "wrap", "clamp", "fill", "reflect"};
    const TensorId axes = has_input(5) || axes_.nbDims > 0 ? input_or(5, axes_) : kAbsent;
    return apply("stoker.StridedSlice",
                 {input(), input_or(1, start_), input_or(2, size_), input_or(3, stride_), axes, input(4)},
                 {{"mode", name_in(kModes, mode_, "SampleMode")}});
  }

  void read(ParsedNode& node) override {
    std::optional<Extents> starts = node.list("starts", 1);
    node.expect(node.list("ends", 2) && inputs().size() == 1);
    if (!starts || inputs().size() > 1) return;
    Extents axes = node.list("axes", 3).value_or(counting(0, std::ssize(*starts)));
    const Extents strides = node.list("steps", 4).value_or(Extents(axes.size(), 1));
    const Extents whole = input_type().shape;
    const Extents part = draft().type_of(output()).shape;
    Extents sizes;
    for (size_t k = 0; k < axes.size(); ++k) {
      const int64_t length = whole[axes[k] = node.wrapped(axes[k])];
      int64_t& start = (*starts)[k];
      node.expect(length >= 0);
      if (length > 0) start = std::clamp<int64_t>(start < 0 ? start + length : start, 0, length - 1);
      sizes.push_back(part[axes[k]]);
    }
    std::tie(start_, size_, stride_, axes_) =
        std::tuple(to_dims(*starts), to_dims(sizes), to_dims(strides), to_dims(axes));
  }

  Dims start_, size_, stride_;
  Dims axes_{};
  SampleMode mode_ = SampleMode::kSTRICT_BOUNDS;
};

class Padding final : public LayerOf<IPaddingLayer, LayerType::kPADDING> {
 public:
  Padding(const Dims& before, const Dims& after) : before_(before), after_(after) {}

  STOKER_SETTING(Dims, PrePaddingNd, before_)
  STOKER_SETTING(Dims, PostPaddingNd, after_)

 private:
  TensorId write() override {
    Extents pads = to_extents(before_);
    for (const int64_t padding : to_extents(after_)) pads.push_back(padding);
    return apply("Pad", {input(), list(pads), kAbsent, list(counting(-before_.nbDims, 0))});
  }

  Dims before_, after_;
};

}  // namespace

Recognitions sampling_recognitions() {
  return {recognition<Resize>({"Resize"}, 1), recognition<GridSample>({"GridSample"}),
          recognition<Slice>({"Slice"}, 1)};
}

IResizeLayer* Network::addResize(ITensor& input) noexcept { return add<Resize>(__func__, {&input}); }

IGridSampleLayer* Network::addGridSample(ITensor& input, ITensor& grid) noexcept {
  return add<GridSample>(__func__, {&input, &grid});
}

ISliceLayer* Network::addSlice(ITensor& input, const Dims& start, const Dims& size, const Dims& stride) noexcept {
  return add<Slice>(__func__, {&input}, start, size, stride);
}

IPaddingLayer* Network::addPaddingNd(ITensor& input, const Dims& before, const Dims& after) noexcept {
  return add<Padding>(__func__, {&input}, before, after);
}

}  // namespace stoker::api
