// Results as trtexec prints and exports them. Each function does what the options ask of it.
#pragma once

#include <NvInfer.h>

#include <vector>

#include "data/array.h"
#include "flags/options.h"
#include "running/timing.h"
#include "support/console.h"

namespace command {

void report_layers(const nvinfer1::ICudaEngine& engine, const ReportOptions& options, Console& console);
void report_times(const std::vector<RunTimes>& runs, const ReportOptions& options, Console& console);
double median_compute_ms(const std::vector<RunTimes>& runs);
/// Says so if the host or the copies, and not the GPU's work, limit the throughput.
void warn_of_bottlenecks(const std::vector<RunTimes>& runs, const TimingOptions& options, Console& console);
void report_profile(const std::vector<StepTimes>& steps, const ReportOptions& options, Console& console);
void report_outputs(const std::vector<NamedArray>& outputs, const ReportOptions& options, Console& console);

}  // namespace command
