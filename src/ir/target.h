#pragma once

#include <string>

namespace stoker::ir {

/// What the passes and tactics know of a device: plain data, so that a plan can be made for a GPU that is not there.
struct Target {
  int architecture = 0;  ///< The compute capability, as in 90; 0 for the CPU.
  int multiprocessors = 0;
  int shared_bytes = 0;  ///< The most shared memory that one block may have.

  bool is_gpu() const { return architecture != 0; }
  bool has_tf32() const { return architecture >= 80; }
  bool has_bf16() const { return architecture >= 80; }
  bool has_fp8() const { return architecture >= 89; }
  bool has_early_launch() const { return architecture >= 90; }
  std::string name() const { return is_gpu() ? "sm_" + std::to_string(architecture) : "cpu"; }
  bool operator==(const Target&) const = default;
};

}  // namespace stoker::ir
