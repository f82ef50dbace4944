// Ordering, recording and timing of a GPU's work.
#pragma once

#include <memory>

#include "cuda/runtime/gpu.h"
#include "plan/device.h"

namespace stoker::cuda {

Handle make_stream(Context context);
std::unique_ptr<plan::Event> make_event(Context context, cu::EventFlag wait);

/// Captures the work in a CUDA graph, in which early launches stay early.
std::unique_ptr<plan::Recording> record_graph(Context context, const plan::Device::Work& work);

/// The milliseconds that one repetition takes in a chain of them.
double steady_time(Context context, plan::Stream stream, const plan::Device::Work& work);

}  // namespace stoker::cuda
