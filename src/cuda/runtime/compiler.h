#pragma once

#include "cuda/kernel_spec.h"
#include "cuda/runtime/nvrtc.h"
#include "plan/answers.h"

namespace stoker::cuda {

/// Turns kernels' sources into images for one target. Safe to use from several threads.
class Compiler {
 public:
  Compiler(const ir::Target& target, bool to_ptx) : target_(target), to_ptx_(to_ptx) {}

  /// Covers all that decides what the image does, but not NVRTC's version: an engine loads without NVRTC.
  Hash key(const KernelSpec& spec) const;

  /// From memory, the disk cache or NVRTC. Throws if the kernel needs more shared memory than the target has.
  Bytes image(const KernelSpec& spec) const;

 private:
  CodeTarget code_target(const KernelSpec& spec) const;
  int static_shared_limit(const KernelSpec& spec) const;
  Bytes compile(const KernelSpec& spec, const Hash& key) const;

  ir::Target target_;
  bool to_ptx_;
  mutable plan::Binaries images_;
};

}  // namespace stoker::cuda
