#include "engine/placement.h"

#include <charconv>

#include "base/error.h"
#include "base/os.h"
#include "cpu/device.h"
#include "cuda/device.h"

namespace stoker::engine {
namespace {

constexpr const char* kHowToUseTheCpu = "to use the CPU, ask for the device 'cpu' or set STOKER_DEVICE=cpu";

/// What the user asked for, if anything.
struct Request {
  bool cpu = false;
  std::optional<int> gpu;
};

Request request_of(const Placement& placement) {
  const bool from_environment = placement.device.empty();
  const std::string name = from_environment ? os::environment("STOKER_DEVICE").value_or("") : placement.device;
  if (name.empty()) return {};
  if (name == "cpu") return {.cpu = true};
  int ordinal = -1;
  const char* end = name.data() + name.size();
  STOKER_CHECK(std::from_chars(name.data(), end, ordinal).ptr == end && ordinal >= 0,
               "{} must be 'cpu' or a GPU's number, but it is '{}'", from_environment ? "STOKER_DEVICE" : "the device",
               name);
  return {.gpu = ordinal};
}

std::shared_ptr<plan::Device> open_gpu(const Request& request, const Log& log) {
  try {
    return cuda::open_device(request.gpu, std::nullopt, log);
  } catch (const Error& error) {
    fail("{}; {}", error.what(), kHowToUseTheCpu);
  }
}

std::shared_ptr<plan::Device> open_for_build(const Placement& placement, const Log& log) {
  if (placement.opened) return placement.opened;
  const Request request = request_of(placement);
  if (!placement.target.empty()) {
    const ir::Target target = cuda::target_named(placement.target);
    STOKER_CHECK(placement.device != "cpu", "the device is the CPU, but the target {} is a GPU", placement.target);
    return request.gpu ? cuda::open_device(request.gpu, target, log) : cuda::absent_device(target, log);
  }
  if (request.cpu) return cpu::open_device();
  if (request.gpu || cuda::machine_has_gpu()) return open_gpu(request, log);
  log(Severity::warning, "This machine has no NVIDIA GPU, so the engine is built for the CPU");
  return cpu::open_device();
}

std::shared_ptr<plan::Device> open_for_load(const Placement& placement, bool built_for_gpu,
                                            const std::optional<ir::Target>& requested_target, const Log& log) {
  if (placement.opened) return placement.opened;
  if (!placement.target.empty()) return open_for_build(placement, log);
  const Request request = request_of(placement);
  if (request.cpu || (!request.gpu && !built_for_gpu)) return cpu::open_device();
  STOKER_CHECK(request.gpu || cuda::machine_has_gpu(),
               "the engine was built for a GPU, and this machine has no NVIDIA GPU; {}", kHowToUseTheCpu);
  std::shared_ptr<plan::Device> device = open_gpu(request, log);
  if (requested_target && requested_target->architecture < device->target().architecture)
    return cuda::open_device(request.gpu, requested_target, log);
  return device;
}

std::shared_ptr<plan::Device> with_allocator(std::shared_ptr<plan::Device> device, const Placement& placement) {
  if (placement.allocator) device->set_allocator(placement.allocator);
  return device;
}

}  // namespace

std::shared_ptr<plan::Device> device_for_build(const Placement& placement, const Log& log) {
  return with_allocator(open_for_build(placement, log), placement);
}

std::shared_ptr<plan::Device> device_for_load(const Placement& placement, bool built_for_gpu,
                                              const std::optional<ir::Target>& requested_target, const Log& log) {
  return with_allocator(open_for_load(placement, built_for_gpu, requested_target, log), placement);
}

}  // namespace stoker::engine
