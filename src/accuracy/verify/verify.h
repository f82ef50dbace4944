// Compares a build with an unoptimised FP32 run, and explains a failure. stoker/verify.h says what the results mean.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "accuracy/verify/fix.h"

namespace stoker::accuracy {

struct Verification {
  Tensors inputs;
  Device device, reference_device;
  std::map<std::string, HostTensor> expected;  ///< Takes the place of the reference for the outputs that it names.
  std::optional<double> tolerance;
  bool fix = false;
};

enum class Cause { none, range, rounding, fusion, expected };

struct Verdict {
  double tolerance = 0;
  std::vector<Difference> outputs;
  bool reordered = false;
  Cause cause = Cause::none;
  Blame blame;
  std::optional<Fix> fix;
  double milliseconds = 0, fixed_milliseconds = 0;
};

Verdict verify(const network::Network& network, network::BuildOptions options, const Verification& request,
               const Log& log);

}  // namespace stoker::accuracy
