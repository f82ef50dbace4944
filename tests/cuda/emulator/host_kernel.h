#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "base/os.h"

namespace stoker::emulator {

/// A kernel's source, compiled for the host over the shims, and loaded.
class HostKernel {
 public:
  /// Compiles it, unless the build folder has it from an earlier run.
  HostKernel(const std::string& source, int architecture);

  size_t argument_bytes() const;
  void call(const void* arguments) const { entry_(arguments); }
  /// The calling thread's copy of the kernel's `__shared__` variables.
  std::span<unsigned char> static_shared() const;

 private:
  os::SharedLibrary library_;
  void (*entry_)(const void*);
};

}  // namespace stoker::emulator
