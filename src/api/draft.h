// A network that is being edited through the public interfaces.
//
// A layer is only settings until something needs its result. Then it writes its nodes, and if a shape is wanted they
// are lowered. Both are done again if it, or anything before it, has been edited since.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/boundary.h"
#include "api/roles.h"
#include "api/tensor.h"
#include "network/network.h"
#include "network/options.h"
#include "ops/lower.h"

namespace stoker::api {

using TensorType = ops::TypeInference::Type;

/// How far a layer has come since it, or anything before it, was last edited.
enum class Stage { stale, written, lowered };

class Draft : Interface {
 public:
  Draft(bool strongly_typed, Log log);
  ~Draft();

  const Log& log() const { return log_; }
  bool is_strongly_typed() const { return strongly_typed_; }
  /// The name, tensors, inputs and outputs. The nodes are the layers'.
  network::Network& network() { return network_; }

  /// Takes a parsed network in place of an empty one.
  void adopt(network::Network parsed);
  /// What the outputs need. The layers' precisions and the tensors' ranges are added to the options.
  network::Network finished(network::BuildOptions& options);
  /// With the nodes that layers have written so far.
  network::Network as_written() const;

  TensorId add_tensor(network::Tensor tensor);
  Tensor& face(TensorId id) { return faces_[id]; }
  /// Throws if the tensor is another network's.
  TensorId id_of(const nvinfer1::ITensor& tensor) const;
  TensorType type_of(TensorId id);
  Role role_of(TensorId id);

  /// Takes the layer, and gives it these inputs and as many outputs as it has.
  template <class Kind>
  Kind& add(std::unique_ptr<Kind> layer, const std::vector<TensorId>& inputs) {
    Kind& added = *layer;
    enrol(std::move(layer), inputs);
    return added;
  }
  TensorId add_output(Layer& layer);
  /// The layers that users see, in the order that they were added.
  const std::vector<nvinfer1::ILayer*>& layers() const { return listed_; }

  /// `hidden` are tensors that the layer depends on, and that users do not see among its inputs.
  void connect(Layer& layer, std::vector<TensorId> inputs, std::vector<TensorId> hidden);
  /// Call after changing a layer, an input or the list of outputs.
  void edited(Layer& layer);
  void edited(TensorId id);

  /// Names the weights that lie at the address, or were copied from there.
  void name_weights(const void* address, const char* name);

 private:
  friend class Layer;

  void enrol(std::unique_ptr<Layer> layer, std::vector<TensorId> inputs);
  Layer& list(std::unique_ptr<Layer> layer);
  /// For an edit that changes no tensor's role.
  void outdate(Layer& layer);
  void advance(Layer* last, Stage stage);
  network::Network needed();

  Log log_;
  bool strongly_typed_;
  network::Network network_;
  ops::TypeInference types_{network_};
  std::deque<Tensor> faces_;
  std::vector<std::unique_ptr<Layer>> layers_;
  std::vector<nvinfer1::ILayer*> listed_;
  std::map<const void*, TensorId> named_weights_;  ///< All layers that have the weights share the tensor.
  std::optional<std::vector<Role>> roles_;
};

}  // namespace stoker::api
