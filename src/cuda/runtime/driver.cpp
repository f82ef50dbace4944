#include "cuda/runtime/driver.h"

namespace stoker::cuda {

std::string Driver::describe(int status) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (driver().cuGetErrorName.status(status, &name) != 0 || driver().cuGetErrorString.status(status, &text) != 0)
    return fmt::format("CUDA error {}", status);
  return fmt::format("{} ({})", text, name);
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
