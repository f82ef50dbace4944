#include "cuda/device.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cuda/libraries/libraries.h"
#include "cuda/runtime/gpu_backend.h"
#include "cuda/runtime/graphs.h"
#include "cuda/runtime/offers.h"
#include "cuda/runtime/streams.h"

namespace stoker::cuda {
namespace {

constexpr int kKiB = 1024;

constexpr std::array<ir::Target, 10> kTypicalGpus{{
    {75, 40, 64 * kKiB},     // T4
    {80, 108, 163 * kKiB},   // A100
    {86, 82, 99 * kKiB},     // RTX 3090
    {87, 16, 163 * kKiB},    // Jetson AGX Orin
    {89, 128, 99 * kKiB},    // RTX 4090
    {90, 132, 227 * kKiB},   // H100
    {100, 148, 227 * kKiB},  // B200
    {103, 148, 227 * kKiB},  // B300
    {120, 170, 99 * kKiB},   // RTX 5090
    {121, 48, 99 * kKiB},    // GB10
}};

class CudaDevice final : public plan::Device {
 public:
  CudaDevice(const ir::Target& target, std::optional<Gpu> gpu)
      : target_(target),
        gpu_(std::move(gpu)),
        backend_(gpu_backend(target, gpu_)),
        libraries_(gpu_ ? std::optional(gpu_->context) : std::nullopt, backend_,
                   std::bind_front(&CudaDevice::allocate, this)),
        stream_(gpu_ ? make_stream(gpu_->context) : nullptr) {}

  const ir::Target& target() const override { return target_; }
  bool present() const override { return gpu_.has_value(); }
  std::optional<int> ordinal() const { return gpu_ ? std::optional(gpu_->ordinal) : std::nullopt; }

  std::string description() const override {
    if (!gpu_) return fmt::format("a typical {} GPU", target_.name());
    return fmt::format("GPU {}: {} ({}, {} multiprocessors, driver for CUDA {}){}", gpu_->ordinal, gpu_->name,
                       gpu_->target.name(), gpu_->target.multiprocessors, version_name(gpu_->driver_version),
                       stands_in() ? fmt::format(", running compute_{} PTX", target_.architecture) : "");
  }

  plan::Tactics tactics(const ir::Group& group, const plan::TacticRequest& request) const override {
    plan::TacticRequest possible = request;
    if (stands_in()) possible.hopper = false;  // Code for sm_90a runs on no later GPU.
    return offer_tactics({group, target_, possible}, backend_, std::bind_front(&Libraries::tactics, &libraries_));
  }

  plan::Memory allocate(size_t bytes) override {
    if (callers_allocator()) return callers_allocator()(bytes);
    try {
      return context().own(driver().cuMemFree_v2, driver().cuMemAlloc_v2, std::max<size_t>(bytes, 1));
    } catch (const Error& error) {
      fail("cannot allocate {} bytes of GPU memory{}: {}", bytes, free_memory(), error.what());
    }
  }
  plan::Memory allocate_pinned(size_t bytes) override {
    try {
      const Context::Scope scope(context());
      const RelaxedCapture relaxed;
      return context().own(driver().cuMemFreeHost, driver().cuMemAllocHost_v2, std::max<size_t>(bytes, 1));
    } catch (const Error& error) {
      fail("cannot allocate {} bytes of pinned host memory: {}", bytes, error.what());
    }
  }

  bool can_reach(const void* address) const override {
    const Context::Scope scope(context());
    void* on_device = nullptr;
    return driver().cuPointerGetAttribute.status(&on_device, cu::kDevicePointer, address) != cu::kInvalidValue ||
           gpu_->reads_pageable_memory;
  }

  void upload(void* to, const void* from, size_t bytes) override { copy_and_wait(to, from, bytes); }
  void download(void* to, const void* from, size_t bytes) override { copy_and_wait(to, from, bytes); }

  void copy(void* to, const void* from, size_t bytes, plan::Stream stream) override {
    const Context::Scope scope(context());
    if (bytes != 0) driver().cuMemcpyAsync(to, from, bytes, stream);
  }

  void synchronize(plan::Stream stream) override {
    const Context::Scope scope(context());
    const RelaxedCapture relaxed;
    driver().cuStreamSynchronize(stream);
  }

  void execute(const Work& work) override {
    const Context::Scope scope(context());
    work(stream_.get());
    synchronize(stream_.get());
  }

  double time(const Work& work) override {
    const Context::Scope scope(context());
    return steady_time(context(), stream_.get(), work);
  }

  std::unique_ptr<plan::Recording> record(const std::vector<Work>& parts) override {
    return record_graph(context(), parts);
  }

  void as_current(const std::function<void()>& call) const override {
    const Context::Scope scope(context());
    call();
  }

  bool is_capturing(plan::Stream stream) const override {
    if (stream == nullptr) return false;
    const Context::Scope scope(context());
    int status = 0;
    driver().cuStreamIsCapturing(stream, &status);
    return status != 0;
  }

  std::shared_ptr<void> create_stream() override { return make_stream(context()); }
  std::unique_ptr<plan::Event> create_event() override { return make_event(context(), cu::kSpinning); }
  std::unique_ptr<plan::Event> create_blocking_event() override { return make_event(context(), cu::kBlocking); }
  void signal(void* event, plan::Stream stream) override {
    const Context::Scope scope(context());
    driver().cuEventRecord(event, stream);
  }

 private:
  bool stands_in() const { return gpu_ && target_.architecture != gpu_->target.architecture; }

  Context context() const {
    STOKER_CHECK(gpu_, "cannot run on {}: it is only a target to build for", description());
    return gpu_->context;
  }

  /// A clause for a message; empty if the driver does not say.
  std::string free_memory() const {
    if (!gpu_) return "";
    const Context::Scope scope(context());
    size_t free = 0;
    size_t total = 0;
    if (driver().cuMemGetInfo_v2.status(&free, &total) != 0) return "";
    return fmt::format(", with {} of its {} bytes free", free, total);
  }

  void copy_and_wait(void* to, const void* from, size_t bytes) {
    execute([&](plan::Stream stream) { copy(to, from, bytes, stream); });
  }

  ir::Target target_;
  std::optional<Gpu> gpu_;
  std::shared_ptr<Backend> backend_;
  Libraries libraries_;
  Handle stream_;
};

/// What the GPU can offer of the target that was asked for.
ir::Target target_on(const Gpu& gpu, std::optional<ir::Target> asked) {
  if (!asked || asked->architecture == gpu.target.architecture) return gpu.target;
  STOKER_CHECK(asked->architecture < gpu.target.architecture, "cannot run code for {} on GPU {} ({}), which is {}",
               asked->name(), gpu.ordinal, gpu.name, gpu.target.name());
  asked->shared_bytes = std::min(asked->shared_bytes, gpu.target.shared_bytes);
  return *asked;
}

/// 0 for memory that CUDA does not know.
unsigned attribute_of(const void* address, cu::PointerAttribute which) {
  unsigned value = 0;
  driver().cuPointerGetAttribute.status(&value, which, address);
  return value;
}

}  // namespace

bool machine_has_gpu() {
  constexpr int kNvidia = 0x10DE;
  // A driver whose kernel module did not load reports no device, and WSL2's GPU is not on the bus, so both are asked.
  if (os::has_display_controller(kNvidia)) return true;
  if (!driver_version()) return false;
  const int status = driver().cuInit.status(0);
  return status != cu::kNoDevice && status != cu::kStubLibrary;
}

std::shared_ptr<plan::Device> open_device(std::optional<int> ordinal, std::optional<ir::Target> target,
                                          const Log& log) {
  const Gpu gpu = open_gpu(ordinal);
  auto device = std::make_shared<CudaDevice>(target_on(gpu, target), gpu);
  if (device->target() != gpu.target)
    log(Severity::info, "Kernels are compiled to compute_{0} PTX, and each is checked to be compute_{0} as it loads",
        device->target().architecture);
  return device;
}

std::shared_ptr<plan::Device> absent_device(const ir::Target& target, const Log& /*log*/) {
  return std::make_shared<CudaDevice>(target, std::nullopt);
}

std::optional<int> ordinal_of(const plan::Device& device) {
  const auto* gpu = dynamic_cast<const CudaDevice*>(&device);
  return gpu ? gpu->ordinal() : std::nullopt;
}

bool is_gpu_memory(const void* address) {
  return attribute_of(address, cu::kMemoryType) == cu::kDeviceMemory && attribute_of(address, cu::kIsManaged) == 0;
}

bool is_pageable(const void* address) { return attribute_of(address, cu::kMemoryType) == 0; }

ir::Target target_named(std::string_view name) {
  std::vector<std::string> known;
  for (const ir::Target& target : kTypicalGpus) {
    if (target.name() == name) return target;
    known.push_back(target.name());
  }
  fail("unknown target '{}': the targets are {}", name, fmt::join(known, ", "));
}

}  // namespace stoker::cuda
