// The layers that take positions as data, or give them.
#include "api/layers/layer.h"
#include "api/network.h"

namespace stoker::api {
namespace {

const std::vector<std::string_view> kGathers{"Gather", "GatherElements", "GatherND"};
const std::vector<std::string_view> kScatters{"ScatterElements", "ScatterND"};

class Gather final : public LayerOf<IGatherLayer, LayerType::kGATHER> {
 public:
  explicit Gather(GatherMode mode = {}, int32_t axis = 0) : mode_(mode), axis_(axis) {}

  STOKER_SETTING(GatherMode, Mode, mode_)
  STOKER_SETTING(int32_t, GatherAxis, axis_)
  STOKER_SETTING(int32_t, NbElementWiseDims, shared_axes_)

 private:
  TensorId write() override {
    if (mode_ == GatherMode::kND) return apply("GatherND", inputs(), {{"batch_dims", int64_t{shared_axes_}}});
    if (mode_ == GatherMode::kDEFAULT && shared_axes_ != 0) return gather_in_batches();
    return apply(item_at(kGathers, static_cast<int>(mode_), "GatherMode"), inputs(), {{"axis", int64_t{axis_}}});
  }

  /// GatherND takes the axis that follows the shared ones, so the axis goes there and the indices' axes come back.
  TensorId gather_in_batches() {
    const int added = input_rank(1) - shared_axes_;
    STOKER_CHECK(shared_axes_ > 0 && axis_ >= shared_axes_ && axis_ < input_rank() && added >= 0,
                 "axis {} does not follow {} axes that the data and the indices share", axis_, shared_axes_);
    Extents there = counting(0, input_rank());
    std::rotate(there.begin() + shared_axes_, there.begin() + axis_, there.begin() + axis_ + 1);
    Extents back = counting(0, input_rank() - 1 + added);
    std::rotate(back.begin() + shared_axes_, back.begin() + shared_axes_ + added, back.begin() + axis_ + added);
    const TensorId gathered = apply(
        "GatherND", {apply("Transpose", {input()}, {{"perm", there}}), apply("Unsqueeze", {input(1), list({-1})})},
        {{"batch_dims", int64_t{shared_axes_}}});
    return apply("Transpose", {gathered}, {{"perm", back}});
  }

  void read(ParsedNode& node) override {
    mode_ = node.find<GatherMode>(kGathers, node.op());
    axis_ = node.axis("axis", 0);
    shared_axes_ = static_cast<int32_t>(node.integer("batch_dims"));
  }

  GatherMode mode_;
  int32_t axis_;
  int32_t shared_axes_ = 0;
};

class Scatter final : public LayerOf<IScatterLayer, LayerType::kSCATTER> {
 public:
  explicit Scatter(ScatterMode mode = {}) : mode_(mode) {}

  STOKER_SETTING(ScatterMode, Mode, mode_)
  STOKER_SETTING(int32_t, Axis, axis_)

 private:
  TensorId write() override {
    return apply(item_at(kScatters, static_cast<int>(mode_), "ScatterMode"), inputs(),
                 mode_ == ScatterMode::kND ? Attributes() : Attributes{{"axis", int64_t{axis_}}});
  }

  void read(ParsedNode& node) override {
    mode_ = node.find<ScatterMode>(kScatters, node.op());
    axis_ = node.axis("axis", 0);
    node.expect(node.text("reduction", "none") == "none");
  }

  ScatterMode mode_;
  int32_t axis_ = 0;
};

class OneHot final : public LayerOf<IOneHotLayer, LayerType::kONE_HOT> {
 public:
  explicit OneHot(int32_t axis) : axis_(axis) {}

  STOKER_SETTING(int32_t, Axis, axis_)

 private:
  TensorId write() override { return apply("OneHot", {input(0), input(2), input(1)}, {{"axis", int64_t{axis_}}}); }

  int32_t axis_;
};

class NonZero final : public LayerOf<INonZeroLayer, LayerType::kNON_ZERO> {
 public:
  explicit NonZero(DataType indices = DataType::kINT64) : indices_(indices) {}

  STOKER_INDICES_TYPE(indices_)

 private:
  TensorId write() override { return cast(apply("NonZero", inputs()), to_dtype(indices_)); }

  DataType indices_;
};

class ReverseSequence final : public LayerOf<IReverseSequenceLayer, LayerType::kREVERSE_SEQUENCE> {
 public:
  STOKER_SETTING(int32_t, BatchAxis, batch_axis_)
  STOKER_SETTING(int32_t, SequenceAxis, sequence_axis_)

 private:
  TensorId write() override {
    return apply("ReverseSequence", inputs(),
                 {{"batch_axis", int64_t{batch_axis_}}, {"time_axis", int64_t{sequence_axis_}}});
  }

  void read(ParsedNode& node) override {
    batch_axis_ = node.axis("batch_axis", 1);
    sequence_axis_ = node.axis("time_axis", 0);
  }

  int32_t batch_axis_ = 0;
  int32_t sequence_axis_ = 1;
};

class Nms final : public LayerOf<INMSLayer, LayerType::kNMS> {
 public:
  explicit Nms(DataType indices) : indices_(indices) {}

  STOKER_SETTING(BoundingBoxFormat, BoundingBoxFormat, format_)
  STOKER_SETTING(int32_t, TopKBoxLimit, limit_)
  STOKER_INDICES_TYPE(indices_)

 private:
  Ports ports() const override { return {.most_inputs = 5, .outputs = 2}; }

  TensorId write() override {
    const TensorId rows =
        apply("stoker.RankedSuppression", inputs(),
              {{"centred", int64_t{format_ == BoundingBoxFormat::kCENTER_SIZES}}, {"candidates", int64_t{limit_}}});
    return yield({cast(rows, to_dtype(indices_)), cast(apply("Squeeze", {extent(rows, 0), list({0})}), DType::i32)});
  }

  BoundingBoxFormat format_ = BoundingBoxFormat::kCORNER_PAIRS;
  int32_t limit_ = 2000;
  DataType indices_;
};

}  // namespace

Recognitions indexing_recognitions() {
  return {recognition<Gather>(kGathers), recognition<Scatter>(kScatters), recognition<NonZero>({"NonZero"}),
          recognition<ReverseSequence>({"ReverseSequence"})};
}

IGatherLayer* Network::addGather(ITensor& data, ITensor& indices, int32_t axis) noexcept {
  return add<Gather>(__func__, {&data, &indices}, GatherMode::kDEFAULT, axis);
}

IGatherLayer* Network::addGatherV2(ITensor& data, ITensor& indices, GatherMode mode) noexcept {
  return add<Gather>(__func__, {&data, &indices}, mode);
}

IScatterLayer* Network::addScatter(ITensor& data, ITensor& indices, ITensor& updates, ScatterMode mode) noexcept {
  return add<Scatter>(__func__, {&data, &indices, &updates}, mode);
}

IOneHotLayer* Network::addOneHot(ITensor& indices, ITensor& values, ITensor& depth, int32_t axis) noexcept {
  return add<OneHot>(__func__, {&indices, &values, &depth}, axis);
}

INonZeroLayer* Network::addNonZero(ITensor& input, DataType indices) noexcept {
  return add<NonZero>(__func__, {&input}, indices);
}

IReverseSequenceLayer* Network::addReverseSequence(ITensor& input, ITensor& lengths) noexcept {
  return add<ReverseSequence>(__func__, {&input, &lengths});
}

INMSLayer* Network::addNMS(ITensor& boxes, ITensor& scores, ITensor& most, DataType indices) noexcept {
  return add<Nms>(__func__, {&boxes, &scores, &most}, indices);
}

}  // namespace stoker::api
