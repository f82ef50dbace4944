#pragma once

#include "base/error.h"

namespace stoker::ops {

/// What an operator requires cannot hold for these shapes. In a branch that is never taken, that is no fault.
struct Contradiction : Error {
  using Error::Error;
};

}  // namespace stoker::ops
