#pragma once

#include <vector>

#include "base/finding.h"

namespace stoker::cuda {

/// Opens the driver, each GPU and each library as a build would, and tries the compiler.
std::vector<Finding> examine();

}  // namespace stoker::cuda
