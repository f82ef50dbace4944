// Finds the few tensors that a network cannot bear to have in 8 bits.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "accuracy/runner.h"

namespace stoker::accuracy {

/// Errors are root mean squares, as a share of the spread of the output that suffers most.
struct Sensitivity {
  double error = 0;                    ///< With every candidate quantised.
  std::vector<std::string> too_frail;  ///< Those to leave wide, the worst first.
  double error_without_them = 0;
};

/// The candidates are names among the options' ranges. None is given up if the error is within the tolerance.
Sensitivity find_sensitivity(const network::Network& network, const network::BuildOptions& options,
                             std::span<const std::string> candidates, std::span<const Tensors> batches,
                             double tolerance, const Device& device);

}  // namespace stoker::accuracy
