// Real inputs, as batches that a network can run.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "accuracy/runner.h"

namespace stoker::accuracy {

struct Batches {
  network::Profile shapes;       ///< Holds those of every batch.
  std::optional<int64_t> count;  ///< If it is known beforehand.
  /// Nothing after the last.
  std::function<std::optional<Tensors>()> next;
};

struct Sample {
  std::string name;
  Tensors inputs;
};

/// Checks every sample now, and reads each again when its turn comes. One that stacks more on its first axis than
/// `limits` or the network allow is cut into several batches.
Batches batches_of(const network::Network& network, const network::Profile& limits, int count,
                   const std::function<Sample(int)>& read);

/// The batch, cut down to so many rows of its first axis if the network allows that.
Tensors first_rows(const network::Network& network, const Tensors& batch, int64_t rows);

/// Makes the profile hold the other's shapes too.
void widen(network::Profile& profile, const network::Profile& other);

}  // namespace stoker::accuracy
