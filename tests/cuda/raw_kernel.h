// Hand-written kernels, for tests of what runs them.
#pragma once

#include <numeric>
#include <string>
#include <vector>

#include "cuda/codegen/source.h"
#include "cuda/runtime/backend.h"
#include "support/groups.h"

namespace stoker::test {

/// A kernel from slot0 to slot1, which are both `kCount` ints.
class RawKernel {
 public:
  static constexpr int kCount = 256;

  explicit RawKernel(const std::string& body, int blocks = 1, int threads = 64) {
    add_slot(group, DType::i32, kCount);
    add_slot(group, DType::i32, kCount);
    spec.source = cuda::print_prelude(group) +
                  "extern \"C\" __global__ void stoker_kernel(const __grid_constant__ Arguments arguments) {\n"
                  "  const int thread = threadIdx.x, block = blockIdx.x;\n"
                  "  const int* in = arguments.slot0;\n"
                  "  int* out = arguments.slot1;\n" +
                  body + "\n}\n";
    spec.grid[0] = blocks;
    spec.threads = threads;
  }

  std::unique_ptr<plan::Tactic> tactic(std::shared_ptr<cuda::Backend> backend) const {
    return cuda::recipe_tactic({"raw", [spec = spec] { return std::vector{spec}; }}, group, std::move(backend));
  }

  /// The output for an input of 0, 1, 2...
  std::vector<int> run(plan::Device& device, std::shared_ptr<cuda::Backend> backend) const {
    std::vector<int> values(kCount);
    const size_t bytes = std::span(values).size_bytes();
    const plan::Memory in = device.allocate(bytes);
    const plan::Memory out = device.allocate(bytes);
    device.upload(out.get(), values.data(), bytes);
    std::iota(values.begin(), values.end(), 0);
    device.upload(in.get(), values.data(), bytes);
    plan::Binaries binaries;
    const auto kernel = tactic(std::move(backend))->load(binaries);
    const std::array slots{in.get(), out.get()};
    device.execute([&](plan::Stream stream) { kernel->run({.slots = slots, .stream = stream}); });
    device.download(values.data(), out.get(), bytes);
    return values;
  }

  ir::Group group;
  cuda::KernelSpec spec;
};

}  // namespace stoker::test
