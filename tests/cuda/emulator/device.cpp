#include "cuda/emulator/device.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <deque>

#include "base/error.h"
#include "cuda/emulator/cluster.h"
#include "cuda/emulator/guarded_memory.h"
#include "cuda/runtime/offers.h"

namespace stoker::emulator {
namespace {

constexpr std::byte kPoison{0xFF};

TensorLayout layout_of(const cuda::TensorView& view) {
  TensorLayout layout{.base = reinterpret_cast<unsigned char*>(view.base),
                      .element_bytes = view.element_bytes,
                      .rank = view.rank,
                      .swizzle_bytes = view.spec.swizzle_bytes,
                      .im2col = view.im2col()};
  std::ranges::copy(view.extents, layout.extents);
  std::ranges::copy(view.stride_bytes, layout.stride_bytes);
  std::ranges::copy(view.box, layout.box);
  std::ranges::copy(view.steps, layout.steps);
  std::ranges::copy(view.spec.lower_corner, layout.lower_corner);
  std::ranges::copy(view.spec.upper_corner, layout.upper_corner);
  return layout;
}

/// Fills all that the previous kernel could still be writing with poison. The result puts the content back.
std::function<void()> hide_inputs(const cuda::Launch& launch) {
  std::vector<std::pair<std::span<std::byte>, std::vector<std::byte>>> hidden;
  const auto keep = [&](void* address, size_t bytes) {
    const std::span memory(static_cast<std::byte*>(address), bytes);
    hidden.emplace_back(memory, std::vector(memory.begin(), memory.end()));
  };
  keep(launch.arguments.workspace, launch.spec.workspace_bytes);
  for (size_t position = 0; const ir::Slot& slot : launch.group.slots) {
    void* address = launch.arguments.slots[position++];
    if (!slot.constant) keep(address, ir::evaluate(slot.count, launch.arguments.symbols) * size_of(slot.dtype));
  }
  for (const auto& [memory, content] : hidden) std::ranges::fill(memory, kPoison);
  return [hidden = std::move(hidden)] {
    for (const auto& [memory, content] : hidden)
      STOKER_CHECK(std::ranges::count(memory, kPoison) == std::ssize(memory), "a kernel writes before wait_for_inputs");
    for (const auto& [memory, content] : hidden) std::ranges::copy(content, memory.begin());
  };
}

void run(const HostKernel& kernel, const cuda::Launch& launch) {
  std::deque<TensorLayout> layouts;
  const auto arguments = launch.pack([&](const cuda::TensorView& view) {
    return cuda::ArgumentBlock{{std::bit_cast<uint64_t>(&layouts.emplace_back(layout_of(view)))}};
  });
  const size_t packed_bytes = std::span(arguments).size_bytes();
  STOKER_CHECK(kernel.argument_bytes() <= packed_bytes, "a kernel's Arguments have {} bytes, but it is given {}",
               kernel.argument_bytes(), packed_bytes);
  const cuda::KernelSpec& spec = launch.spec;
  const Grid grid{kernel,       arguments.data(), std::bit_cast<Dim3>(launch.grid), std::bit_cast<Dim3>(spec.cluster),
                  spec.threads, spec.shared_bytes};

  Cluster first(grid);
  first.run(0, hide_inputs(launch));
  const int64_t clusters = int64_t{grid.extents.x} * grid.extents.y * grid.extents.z / std::ssize(first.blocks);
  std::atomic<int64_t> next = 1;
  std::atomic<bool> waited = first.waited_for_inputs;
  os::parallel_for(std::min<int64_t>(clusters - 1, 16), [&](int64_t) {
    Cluster cluster(grid);
    for (int64_t index = next++; index < clusters; index = next++) cluster.run(index);
    if (cluster.waited_for_inputs) waited = true;
  });
  STOKER_CHECK(waited, "a kernel never calls wait_for_inputs");
}

class EmulatedBackend final : public cuda::Backend {
 public:
  explicit EmulatedBackend(const ir::Target& target) : target_(target) {}

  void compile(const cuda::KernelSpec& spec, plan::Binaries& /*binaries*/) override { kernel_for(spec); }

  Function load(const cuda::KernelSpec& spec, plan::Binaries& /*binaries*/) override {
    return [kernel = kernel_for(spec)](const cuda::Launch& launch) { run(kernel, launch); };
  }

 private:
  HostKernel kernel_for(const cuda::KernelSpec& spec) {
    STOKER_CHECK(spec.shared_bytes <= target_.shared_bytes, "a kernel needs {} bytes of shared memory, and {} has {}",
                 spec.shared_bytes, target_.name(), target_.shared_bytes);
    const Hash key = hash_of(spec.source);
    if (!kernels_.find(key)) kernels_.insert(key, HostKernel(spec.source, target_.architecture));
    return *kernels_.find(key);
  }

  ir::Target target_;
  plan::Memo<HostKernel> kernels_;
};

class EmulatedDevice final : public plan::Device {
 public:
  explicit EmulatedDevice(const ir::Target& target) : target_(target), backend_(open_backend(target)) {}

  const ir::Target& target() const override { return target_; }
  std::string description() const override { return "an emulated " + target_.name(); }

  plan::Tactics tactics(const ir::Group& group, const plan::TacticRequest& request) const override {
    return cuda::offer_tactics({group, target_, request}, backend_);
  }

  plan::Memory allocate(size_t bytes) override {
    plan::Memory memory = allocate_guarded(bytes, plan::kMemoryAlignment);
    std::fill_n(static_cast<std::byte*>(memory.get()), bytes, kPoison);
    return memory;
  }
  void upload(void* to, const void* from, size_t bytes) override { copy(to, from, bytes, nullptr); }
  void download(void* to, const void* from, size_t bytes) override { copy(to, from, bytes, nullptr); }
  void synchronize(plan::Stream /*stream*/) override {}
  void execute(const Work& work) override { work(nullptr); }
  double time(const Work& /*work*/) override { fail("the emulator cannot tell how long a GPU would take"); }

 private:
  ir::Target target_;
  std::shared_ptr<cuda::Backend> backend_;
};

}  // namespace

std::shared_ptr<cuda::Backend> open_backend(const ir::Target& target) {
  return std::make_shared<EmulatedBackend>(target);
}

std::shared_ptr<plan::Device> open_device(const ir::Target& target) { return std::make_shared<EmulatedDevice>(target); }

}  // namespace stoker::emulator
