// What all layers share: their place in a Draft, and the means to write their nodes.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "api/boundary.h"
#include "api/draft.h"
#include "api/values.h"

namespace stoker::api {

class Layer {
 public:
  Layer(Draft& draft, std::vector<TensorId> inputs, const char* kind)
      : draft_(draft), inputs_(std::move(inputs)), name_(kind) {}
  virtual ~Layer() = default;

 protected:
  using Attributes = std::map<std::string, network::Attribute>;

  /// Says what the layer means, through the calls below, and returns its result.
  virtual TensorId write() = 0;

  TensorId input(int index = 0) const { return inputs_[index]; }
  const std::vector<TensorId>& inputs() const { return inputs_; }
  TensorType input_type(int index = 0) const { return draft_.type_of(inputs_[index]); }
  int input_rank(int index = 0) const { return static_cast<int>(input_type(index).shape.size()); }
  /// The axis if one is set, or else the input's channel axis.
  int axis_or_channels(std::optional<int> axis) const { return axis ? *axis : std::max(0, input_rank() - 3); }

  /// An operator of ONNX's.
  TensorId apply(const char* op, std::vector<TensorId> operands, Attributes attributes = {});
  TensorId apply(network::Node node);
  TensorId constant(HostTensor value);
  /// A constant of the first input's type.
  TensorId coefficients(HostTensor value);
  TensorId coefficient(float value);
  TensorId axis_list(std::vector<int64_t> axes);
  /// `what` names the weights if their count does not fit the shape.
  static HostTensor reshaped(HostTensor weights, Extents shape, const char* what);

  template <class Setting, class Value>
  void edit(Setting& setting, const Value& value) noexcept {
    attempt(draft_.log(), name_.c_str(), [&] {
      if constexpr (std::is_same_v<Value, nvinfer1::Weights>)
        setting = to_tensor(value);
      else
        setting = value;
      draft_.edited(output_);
    });
  }
  const Log& log() const { return draft_.log(); }

 private:
  friend class Draft;
  template <class Face, nvinfer1::LayerType>
  friend class LayerOf;

  /// Places in the network that a layer takes when it first needs them, and uses again when it is rewritten.
  struct Slots {
    std::vector<int> taken;
    size_t used = 0;

    template <class Take>
    int next(Take take) {
      if (used == taken.size()) taken.push_back(take());
      return taken[used++];
    }
  };

  void rewrite();
  std::vector<TensorId> intermediates() const;
  TensorId add_intermediate();
  int add_node(TensorId output);
  void put(int index, network::Node node);

  Draft& draft_;
  std::vector<TensorId> inputs_;
  TensorId output_ = network::kAbsent;
  std::string name_;
  bool stale_ = true;
  Slots nodes_, constants_;
  std::optional<int> last_node_;  ///< An Identity, so that the output's producer is the same however the rest changes.
};

/// ILayer's own calls, for the layer whose public interface is Face.
template <class Face, nvinfer1::LayerType kType>
class LayerOf : public Face, public Layer {
 public:
  using Layer::Layer;

  nvinfer1::LayerType getType() const noexcept final { return kType; }
  const char* getName() const noexcept final { return name_.c_str(); }
  void setName(const char* name) noexcept final {
    attempt(log(), __func__, [&] {
      STOKER_CHECK(*required(name, "the name") != '\0', "a layer's name cannot be empty");
      edit(name_, name);
    });
  }

  int32_t getNbInputs() const noexcept final { return static_cast<int32_t>(inputs_.size()); }
  nvinfer1::ITensor* getInput(int32_t index) const noexcept final {
    return index >= 0 && index < getNbInputs() ? &draft_.face(inputs_[index]) : nullptr;
  }
  void setInput(int32_t index, nvinfer1::ITensor& tensor) noexcept final {
    attempt(log(), __func__, [&] { draft_.rewire(*this, index, draft_.id_of(tensor)); });
  }
  int32_t getNbOutputs() const noexcept final { return 1; }
  nvinfer1::ITensor* getOutput(int32_t index) const noexcept final {
    return index == 0 ? &draft_.face(output_) : nullptr;
  }
};

}  // namespace stoker::api
