// A valid model may take any amount of memory and time. A fuzzer must not take that for a fault.
#pragma once

#include "base/bytes.h"
#include "engine/builder.h"

namespace stoker::test {

/// The CPU, but it refuses large buffers and long kernels. Its memory is the heap's, where sanitizers see overruns.
engine::Placement modest_cpu();

/// Loads the engine there, and runs it on arbitrary inputs unless it has a Loop, which need never end.
void load_and_run(const Bytes& file);

}  // namespace stoker::test
