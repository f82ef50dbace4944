// Ordering and timing of a GPU's work.
#pragma once

#include <memory>

#include "cuda/runtime/gpu.h"
#include "plan/device.h"

namespace stoker::cuda {

std::unique_ptr<plan::Event> make_event(Context context, cu::EventFlag wait);

/// The milliseconds that one repetition takes in a chain of them.
double steady_time(Context context, plan::Stream stream, const plan::Device::Work& work);

}  // namespace stoker::cuda
