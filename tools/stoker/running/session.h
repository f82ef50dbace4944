#pragma once

#include <stoker.h>

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "data/array.h"
#include "data/inputs.h"
#include "running/staged_tensor.h"
#include "support/console.h"

namespace command {

/// A context with its shapes set, its inputs on the host, and memory for its tensors.
class Session {
 public:
  /// With several `sets` of device buffers, one run's copies can overlap another's work.
  Session(nvinfer1::ICudaEngine& engine, Inputs& inputs, int sets);

  /// Prints the device and the tensors.
  void describe(Console& console) const;

  stoker::IDevice& device() const { return *device_; }
  nvinfer1::IExecutionContext& context() const { return *context_; }

  void bind(int set);
  void upload(int set, stoker::IStream& stream) const;
  void download(int set, stoker::IStream& stream) const;
  /// As they were last downloaded.
  std::vector<NamedArray> outputs() const;

 private:
  void set_input_shapes(const std::vector<std::string>& names, const Inputs& inputs);
  StagedTensor& stage(std::deque<StagedTensor>& tensors, const std::string& name, int sets) const;

  std::unique_ptr<stoker::IDevice> device_;
  std::unique_ptr<nvinfer1::IExecutionContext> context_;
  std::deque<StagedTensor> inputs_, outputs_;
};

}  // namespace command
