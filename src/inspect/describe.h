// Descriptions in JSON, whose keys docs/inspecting.md lists.
#pragma once

#include <string>

#include "engine/context.h"

namespace stoker::inspect {

/// Of an engine or an ONNX model. It needs no GPU.
std::string describe_file(const std::string& path, const Log& log);

/// Of the engine, with the time and the work of each step of a run, and the device's peaks.
std::string describe_run(const engine::Engine& engine, engine::Context& context, plan::Stream stream);

/// Of the installation.
std::string describe_machine();

}  // namespace stoker::inspect
