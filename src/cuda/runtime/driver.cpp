#include "cuda/runtime/driver.h"

#include <algorithm>
#include <array>

namespace stoker::cuda {
namespace {

/// Faults in a kernel, whoever launched it, uncorrectable memory errors, and the end of an MPS client.
constexpr std::array kStickyStatuses{214, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};
constexpr int kUnsupportedPtxVersion = 222;

const char* remedy_for(int status) {
  if (status == cu::kNotInitialised)
    return "; CUDA does not work in a process that was forked after it started, so spawn the process instead";
  if (status == kUnsupportedPtxVersion)
    return "; a driver reads no PTX from an NVRTC that is newer than itself, so update it, or install an older NVRTC";
  if (std::ranges::count(kStickyStatuses, status) != 0)
    return "; a kernel has failed, and CUDA gives this error for all further work until the process is restarted";
  return "";
}

}  // namespace

std::string Driver::describe(int status) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (driver().cuGetErrorName.status(status, &name) != 0 || driver().cuGetErrorString.status(status, &text) != 0)
    return fmt::format("CUDA error {}", status);
  return fmt::format("{} ({}){}", text, name, remedy_for(status));
}

const Driver& driver() {
  static const Driver functions{open_library({"libcuda.so.1"})};
  return functions;
}

std::optional<int> driver_version() {
  static const std::optional<int> version = []() -> std::optional<int> {
    try {
      int found = 0;
      driver().cuDriverGetVersion(&found);
      return found;
    } catch (const Error&) {
      return std::nullopt;
    }
  }();
  return version;
}

std::string version_name(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

}  // namespace stoker::cuda
