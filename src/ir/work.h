#pragma once

#include "ir/program.h"

namespace stoker::ir {

/// About how many terms the Group computes at its largest sizes. A reduce whose length is data counts as one term.
double most_work(const Group& group);

}  // namespace stoker::ir
