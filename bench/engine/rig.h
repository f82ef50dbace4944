#pragma once

#include <stoker.h>

#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

/// Passes on what a call into the library returned, unless that is null or false. The library has logged why.
template <class Result>
Result checked(Result result) {
  if (!result) throw std::runtime_error("a call into Stoker failed");
  return result;
}

template <class T>
std::unique_ptr<T> owned(T* object) {
  return std::unique_ptr<T>(checked(object));
}

struct Tensor {
  std::vector<int64_t> shape;
  std::string bytes;

  bool operator==(const Tensor&) const = default;
};

using Tensors = std::map<std::string, Tensor>;

/// A context with a stream, and with memory in which each tensor has many places that it can lie.
class Rig {
 public:
  static constexpr int kPlaces = 1001;

  /// The inputs outlive it. They start out uploaded to place 0, which is bound.
  Rig(nvinfer1::ICudaEngine& engine, const Tensors& inputs);

  stoker::IDevice& device() const { return *device_; }
  stoker::IStream& stream() const { return *stream_; }

  /// Replaces the context with a new one, which has the same shapes and addresses.
  void renew_context();
  void bind(int place);
  void upload();
  /// Overwrites the outputs, so that a run which leaves them alone is found out.
  void spoil_outputs();
  void enqueue() { checked(context_->enqueueV3(stream_->get())); }
  void wait() { checked(stream_->synchronize()); }
  const Tensors& download();

 private:
  void create_context();
  void* address_of(const std::string& name) const;

  nvinfer1::ICudaEngine& engine_;
  const Tensors& inputs_;
  Tensors outputs_;
  std::unique_ptr<stoker::IDevice> device_;
  std::unique_ptr<stoker::IStream> stream_;
  std::map<std::string, std::unique_ptr<stoker::IBuffer>> memory_;
  std::unique_ptr<nvinfer1::IExecutionContext> context_;
  std::unique_ptr<nvinfer1::IExecutionContext> retired_;  ///< Kept so that freeing it is no part of a measurement.
  int place_ = 0;
};

}  // namespace bench
