// What all layers share: their place in a Draft, and the means to write their nodes.
//
// A kind of layer is its settings, a `write` that says what they mean in ONNX's operators, and a `read` that finds them
// in a parsed node. Such a layer stands for its node, unchanged, until one of its settings is edited.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "api/draft.h"
#include "api/excerpt.h"
#include "api/layers/parsed.h"
#include "api/values.h"

namespace stoker::api {

using network::kAbsent;

/// A copy of the caller's weights.
struct HeldWeights {
  HeldWeights() = default;
  HeldWeights(const nvinfer1::Weights& given);  // NOLINT(google-explicit-constructor)
  explicit HeldWeights(HostTensor tensor) : values(std::move(tensor)) {}
  operator nvinfer1::Weights() const { return to_weights(values); }  // NOLINT(google-explicit-constructor)

  bool empty() const { return values.data.empty(); }

  HostTensor values{.shape = {0}};
  const void* origin = nullptr;
};

class Layer {
 public:
  struct Ports {
    int most_inputs = 0;  ///< With the optional ones; 0 if there are none.
    int outputs = 1;
  };

  virtual ~Layer() = default;

  virtual nvinfer1::LayerType type() const = 0;
  /// Null for a layer that users do not see.
  virtual nvinfer1::ILayer* face() { return nullptr; }

  TensorId input(int index = 0) const { return index < inputs_.size() ? inputs_[index] : kAbsent; }
  TensorId output(int index = 0) const { return outputs_[index].id; }

 protected:
  using Attributes = std::map<std::string, network::Attribute>;

  virtual Ports ports() const { return {}; }
  /// Says what the layer means, through the calls below, and returns its result.
  virtual TensorId write() = 0;
  virtual void read(ParsedNode& /*node*/) {}
  /// The tensors that must be known before the layer is written.
  virtual TensorIds sources() const;
  virtual void rewired() {}

  Draft& draft() const { return *draft_; }
  const Log& log() const { return draft_->log(); }
  const std::string& name() const { return name_; }
  const TensorIds& inputs() const { return inputs_; }
  bool has_input(int index) const { return input(index) != kAbsent; }
  TensorType input_type(int index = 0) const { return draft_->type_of(input(index)); }
  int input_rank(int index = 0) const { return static_cast<int>(input_type(index).shape.size()); }
  /// The axis if one is set, or else the input's channel axis.
  int axis_or_channels(std::optional<int> axis) const { return axis ? *axis : std::max(0, input_rank() - 3); }
  /// What setOutputType asked for.
  std::optional<DType> wanted_type() const { return outputs_[0].dtype; }

  /// An operator of ONNX's, or with a name such as "stoker.Shuffle" one of Stoker's.
  TensorId apply(std::string_view op, TensorIds operands, Attributes attributes = {});
  TensorIds apply_for(int count, std::string_view op, TensorIds operands, Attributes attributes = {});
  /// Adds a node like this one, with results of its own.
  TensorIds emit(network::Node node);
  /// For a layer with several results: `return yield(results)`.
  TensorId yield(TensorIds results) { return (results_ = std::move(results)).at(0); }
  /// A tensor that only this layer's nodes use.
  TensorId scratch();

  TensorId constant(HostTensor value);
  /// `role` names the weights, in errors and for refitting.
  TensorId constant(const HeldWeights& weights, Extents shape, const char* role);
  TensorId list(Extents values);
  TensorId integer(int64_t value);
  TensorId number(double value, DType dtype);
  TensorId cast(TensorId x, DType dtype);
  /// In the first input's type.
  TensorId coefficients(const HeldWeights& weights, Extents shape, const char* role);
  TensorId coefficient(double value) { return number(value, input_type().dtype); }
  /// The optional input if it is set, or else the setting.
  TensorId input_or(int index, const nvinfer1::Dims& setting);
  /// The inputs from `first` on. Unless the network is strongly typed, reals of different types become FP32.
  TensorIds matched_inputs(int first = 0);
  /// The extent of an axis, as a list of one.
  TensorId extent(TensorId x, int64_t axis);

  template <class Setting>
  const Setting& recalled(const Setting& setting) const noexcept {
    recall();
    return setting;
  }
  /// What `find` returns, for a setting that may follow from the inputs.
  template <class Find>
  auto derived(std::invoke_result_t<Find> failed, Find find) const noexcept {
    recall();
    return guard(log(), name_.c_str(), failed, find);
  }
  template <class Setting, class Value>
  bool edit(Setting& setting, const Value& value, bool is_valid = true) noexcept {
    return change([&] {
      STOKER_CHECK(is_valid, "the layer cannot take that setting");
      setting = value;
    });
  }
  bool change(const std::function<void()>& action) noexcept;
  bool set_name(const char* name) noexcept;
  bool set_input(int index, nvinfer1::ITensor& tensor) noexcept;

 private:
  friend class Draft;
  friend class ParsedNode;
  template <class Face, nvinfer1::LayerType>
  friend class LayerOf;

  struct Output {
    TensorId id = kAbsent;
    std::optional<DType> dtype;
  };

  void recall() const noexcept;
  void check_editable() const;
  void rewrite();
  void write_results();
  void deliver(size_t position);
  void lower();
  TensorId shared(TensorId id, const HostTensor& value);
  TensorType type_of(TensorId own);
  std::optional<network::PrecisionRule> precision_rule() const;

  // ILayer's calls.
  void set_metadata(const char* metadata) noexcept;
  nvinfer1::ITensor* face_of_input(int index) const noexcept;
  nvinfer1::ITensor* face_of_output(int index) const noexcept;
  nvinfer1::DataType precision() const noexcept;
  void set_precision(std::optional<nvinfer1::DataType> type) noexcept;
  nvinfer1::DataType output_type(int index) const noexcept;
  void set_output_type(int index, std::optional<nvinfer1::DataType> type) noexcept;
  std::optional<DType> weak_type(std::optional<nvinfer1::DataType> type) const;

  Draft* draft_ = nullptr;
  std::string name_, metadata_;
  TensorIds inputs_, hidden_;
  std::vector<Output> outputs_;
  std::optional<DType> precision_;

  std::optional<network::Node> parsed_;
  std::optional<bool> settings_say_all_;  ///< Of the parsed node, once it has been read.

  Stage stage_ = Stage::stale;
  std::vector<network::Node> nodes_;
  TensorIds results_;
  TensorIds scratch_;  ///< Used again when the layer is rewritten.
  size_t scratch_used_ = 0;
};

/// The layer whose public interface is Face.
template <class Face, nvinfer1::LayerType kType>
class LayerOf : public Face, public Layer {
 public:
  using DataType = nvinfer1::DataType;

  nvinfer1::LayerType type() const final { return kType; }
  nvinfer1::ILayer* face() final { return this; }

  nvinfer1::LayerType getType() const noexcept final { return kType; }
  const char* getName() const noexcept final { return name_.c_str(); }
  void setName(const char* name) noexcept final { set_name(name); }
  const char* getMetadata() const noexcept final { return metadata_.c_str(); }
  void setMetadata(const char* metadata) noexcept final { set_metadata(metadata); }

  int32_t getNbInputs() const noexcept final { return static_cast<int32_t>(inputs_.size()); }
  nvinfer1::ITensor* getInput(int32_t index) const noexcept final { return face_of_input(index); }
  void setInput(int32_t index, nvinfer1::ITensor& tensor) noexcept final { set_input(index, tensor); }
  int32_t getNbOutputs() const noexcept final { return static_cast<int32_t>(outputs_.size()); }
  nvinfer1::ITensor* getOutput(int32_t index) const noexcept final { return face_of_output(index); }

  DataType getPrecision() const noexcept final { return precision(); }
  void setPrecision(DataType type) noexcept final { set_precision(type); }
  bool precisionIsSet() const noexcept final { return precision_.has_value(); }
  void resetPrecision() noexcept final { set_precision(std::nullopt); }
  DataType getOutputType(int32_t index) const noexcept final { return output_type(index); }
  void setOutputType(int32_t index, DataType type) noexcept final { set_output_type(index, type); }
  bool outputTypeIsSet(int32_t index) const noexcept final { return face_of_output(index) && outputs_[index].dtype; }
  void resetOutputType(int32_t index) noexcept final { set_output_type(index, std::nullopt); }
};

template <class T>
using Parameter = std::conditional_t<std::is_same_v<T, nvinfer1::Dims>, const T&, T>;

/// Defines getName and setName over a member.
#define STOKER_SETTING(Type, Name, member)                                    \
  Type get##Name() const noexcept override { return this->recalled(member); } \
  void set##Name(Parameter<Type> value) noexcept override { this->edit(member, value); }

/// The same, where setName returns whether it accepts its `value`.
#define STOKER_CHECKED_SETTING(Type, Name, member, is_valid)                  \
  Type get##Name() const noexcept override { return this->recalled(member); } \
  bool set##Name(Parameter<Type> value) noexcept override { return this->edit(member, value, is_valid); }

/// The indices of TopK, NonZero and NMS.
#define STOKER_INDICES_TYPE(member) \
  STOKER_CHECKED_SETTING(DataType, IndicesType, member, value == DataType::kINT32 || value == DataType::kINT64)

/// "Convolution"
const char* label_of(nvinfer1::LayerType type);

std::unique_ptr<Layer> make_constant(const HostTensor& weights);
std::unique_ptr<Layer> make_plugin_layer(const std::shared_ptr<plugin::Applicant>& applicant);

/// The axes whose bits are set.
Extents axes_in(uint32_t mask);
/// first, first + 1, ..., end - 1.
Extents counting(int64_t first, int64_t end);

}  // namespace stoker::api
