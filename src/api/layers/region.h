// What loops and conditionals share.
//
// The layers inside one write their nodes as if it ran once. A hidden layer then gathers those nodes into the body of
// an ONNX Loop or If, and the output layers read its results.
#pragma once

#include "api/layers/layer.h"

namespace stoker::api {

/// The hidden layer, which is also the loop or conditional that users see.
template <class Face>
class Region : public Face, public Layer {
 public:
  nvinfer1::LayerType type() const final { return nvinfer1::LayerType::kPLUGIN; }

  const char* getName() const noexcept final { return name().c_str(); }
  void setName(const char* name) noexcept final { set_name(name); }

  /// Call when a boundary layer has been added or rewired.
  void refresh() { draft().connect(*this, needs(), {}); }

 protected:
  Ports ports() const final { return {.outputs = 0}; }
  virtual TensorIds needs() const = 0;

  /// Adds a boundary layer, and lists it.
  template <class Kind, class... Settings>
  Kind* add(const char* call, std::vector<Kind*>& list, std::initializer_list<nvinfer1::ITensor*> tensors,
            Settings&&... settings) noexcept {
    return guard(log(), call, nullptr, [&] {
      TensorIds ids;
      for (const nvinfer1::ITensor* tensor : tensors) ids.push_back(draft().id_of(*tensor));
      Kind& layer = draft().add(std::make_unique<Kind>(std::forward<Settings>(settings)...), ids);
      list.push_back(&layer);
      layer.joined();
      refresh();
      return &layer;
    });
  }
};

/// A layer on the boundary of an Owner.
template <class Owner, class Face, nvinfer1::LayerType kType>
class Boundary : public LayerOf<Face, kType> {
 public:
  explicit Boundary(Owner& owner) : owner_(owner) {}

  virtual void joined() {}

 protected:
  Owner& owner() const { return owner_; }
  void rewired() final { owner_.refresh(); }

  /// Gives the owner another result, for this layer to read.
  TensorId take_result() {
    const TensorId result = this->draft().add_output(owner_);
    this->draft().connect(*this, this->inputs(), {result});
    return result;
  }

 private:
  Owner& owner_;
};

}  // namespace stoker::api
