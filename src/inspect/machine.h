#pragma once

#include <vector>

#include "base/finding.h"

namespace stoker::inspect {

/// The parts that Stoker opens at run time, and last, a trial of a small engine on the default device.
std::vector<Finding> examine_machine();

}  // namespace stoker::inspect
