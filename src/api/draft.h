// A network that is being edited through the public interfaces.
//
// The parser's nodes go straight into the network. A layer is only settings until something needs its result; then it
// writes its nodes, and writes them again if it, or anything before it, has been edited since.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/boundary.h"
#include "network/network.h"
#include "ops/lower.h"
#include "stoker/network.h"

namespace stoker::api {

using network::TensorId;
using TensorType = ops::TypeInference::Type;

class Draft;
class Layer;

class Tensor final : public nvinfer1::ITensor {
 public:
  Tensor(Draft& draft, TensorId id) : draft_(draft), id_(id) {}

  const char* getName() const noexcept override;
  void setName(const char* name) noexcept override;
  nvinfer1::Dims getDimensions() const noexcept override;
  void setDimensions(const nvinfer1::Dims& dims) noexcept override;
  nvinfer1::DataType getType() const noexcept override;
  void setType(nvinfer1::DataType type) noexcept override;
  bool isNetworkInput() const noexcept override;
  bool isNetworkOutput() const noexcept override;

 private:
  friend class Draft;

  network::Tensor& record() const;

  Draft& draft_;
  TensorId id_;
  std::string name_;  ///< A copy whose address holds while the network's tensors move.
  Layer* producer_ = nullptr;
  std::vector<Layer*> readers_;
};

class Draft : Interface {
 public:
  explicit Draft(Log log);
  ~Draft();

  const Log& log() const { return log_; }
  network::Network& network() { return network_; }
  /// With the nodes of every layer that an output needs.
  const network::Network& finished();
  /// Takes a parsed network in place of an empty one.
  void adopt(network::Network parsed);

  TensorId add_tensor(network::Tensor tensor);
  Tensor& face(TensorId id) { return faces_[id]; }
  /// Throws if the tensor is another network's.
  TensorId id_of(const nvinfer1::ITensor& tensor) const;
  TensorType type_of(TensorId id);
  /// Call after changing the tensor, or the layer that makes it.
  void edited(TensorId id);

  template <class Kind, class... Args>
  Kind* add_layer(const std::vector<TensorId>& inputs, Args&&... settings) {
    auto layer = std::make_unique<Kind>(*this, inputs, std::forward<Args>(settings)...);
    Kind* added = layer.get();
    enrol(std::move(layer));
    return added;
  }
  void rewire(Layer& layer, int index, TensorId input);

 private:
  void enrol(std::unique_ptr<Layer> layer);
  void settle(TensorId id);

  Log log_;
  network::Network network_;
  ops::TypeInference types_{network_};
  std::deque<Tensor> faces_;
  std::vector<std::unique_ptr<Layer>> layers_;
};

/// The shape of an input, from extents in which -1 is dynamic.
std::vector<network::Dimension> to_input_shape(const nvinfer1::Dims& dims);

}  // namespace stoker::api
