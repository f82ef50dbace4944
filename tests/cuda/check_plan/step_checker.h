#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "plan/planner.h"

namespace stoker::test {

struct CheckOptions {
  plan::TacticRequest request;
  bool every_tactic = false;  ///< Otherwise only each step's favourite.
  std::string family;         ///< Only tactics whose names start with this.
  int first_step = 0;
  int last_step = INT32_MAX;
  /// Hold products and attention against the device's own generated kernels, which a GPU runs much sooner than a CPU.
  bool generated_reference = false;
  std::optional<double> tolerance;
  std::optional<int> hang_seconds;
};

/// Runs the program on sample inputs, a step at a time. The device's tactics for each distinct step are given the
/// reference's own operands, so an error shows where it is made. Prints a line a step, and returns how many are wrong.
int check_steps(plan::Device& device, const plan::Job& job, const CheckOptions& options);

}  // namespace stoker::test
