// Runs one network on one set of inputs, in whatever builds a verification wants to try, beside its reference.
#pragma once

#include <optional>
#include <span>

#include "accuracy/runner.h"
#include "accuracy/verify/difference.h"

namespace stoker::accuracy {

class Bench {
 public:
  Bench(const network::Network& network, Tensors inputs, Device device, Device reference_device);

  struct Trial {
    Tensors got, wanted;
    /// The largest error of the scores that a TopK, an ArgMax or an NMS chose by.
    double error_of_scores = 0;

    /// The largest error of those scores and of the first outputs.
    double error(size_t outputs) const;
  };

  /// `network` may have more outputs than the bench's own. The reference makes its choices from the build's scores,
  /// so that a near tie which falls the other way is no error, though wrong scores or a wrong choice from them are.
  Trial trial(const network::Network& network, const network::BuildOptions& options) const;
  /// The largest error that such a trial has in the bench's own outputs.
  double error_of(const network::Network& network, const network::BuildOptions& options) const;

  /// The outputs of an unoptimised FP32 run, which makes its own choices.
  const Tensors& reference() const { return reference_; }
  bool makes_choices() const { return !scores_.empty(); }
  const network::Network& network() const { return network_; }
  const Tensors& inputs() const { return inputs_; }
  const Device& device() const { return device_; }

 private:
  Tensors run_reference(const network::Network& network) const;

  const network::Network& network_;
  Tensors inputs_;
  Device device_, reference_device_;
  std::vector<network::TensorId> scores_;
  Tensors reference_;
};

/// The options with every precision flag and rule taken out.
network::BuildOptions in_full_precision(network::BuildOptions options, const network::Network& network);

}  // namespace stoker::accuracy
