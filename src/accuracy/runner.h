#pragma once

#include <memory>
#include <vector>

#include "engine/context.h"
#include "network/network.h"
#include "network/options.h"

namespace stoker::accuracy {

/// A value for each of a network's inputs, or for each of its outputs, in order.
using Tensors = std::vector<HostTensor>;
using Device = std::shared_ptr<plan::Device>;

/// An engine that is built for a moment, and run on host tensors.
class Runner {
 public:
  Runner(const network::Network& network, const network::BuildOptions& options, const Device& device,
         const Log& log = {});

  Tensors run(const Tensors& inputs);
  /// The steady time of the latest run, without copies.
  double milliseconds();
  const engine::Engine& engine() const { return *engine_; }

 private:
  void* reserve(int port, size_t bytes);

  struct Buffer {
    plan::Memory memory;
    size_t bytes = 0;
    Extents shape;
  };

  std::shared_ptr<const engine::Engine> engine_;
  std::vector<Buffer> buffers_;
  std::shared_ptr<void> stream_;
  engine::Context context_;
};

/// The profile that holds these inputs' shapes and no others.
network::Profile profile_of(const network::Network& network, const Tensors& inputs);

std::vector<double> to_doubles(const HostTensor& tensor);

}  // namespace stoker::accuracy
