// Watching a network's tensors: the graph itself sums each one up, on the device.
#pragma once

#include <span>
#include <vector>

#include "accuracy/runner.h"

namespace stoker::accuracy {

constexpr double kLargestHalf = 65504;

struct Probe {
  network::TensorId tensor = 0;
  int64_t elements = 0;  ///< The most to bring back.
};

/// All but a real tensor reads as empty.
struct Reading {
  double peak = 0;  ///< The largest magnitude. NaN counts as infinite.
  int64_t count = 0;
  std::vector<double> elements;  ///< From all over the tensor; the same positions for the same shape.
};

/// The network, with further outputs for the probes.
network::Network with_probes(network::Network network, std::span<const Probe> probes);
/// A reading for each probe, from those further outputs.
std::vector<Reading> readings_of(std::span<const Probe> probes, std::span<const HostTensor> outputs);

/// The inputs, and the tensors between them and the outputs, each after those that it is made of.
std::vector<network::TensorId> activations(const network::Network& network);

}  // namespace stoker::accuracy
