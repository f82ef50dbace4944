#include "cuda/runtime/gpu.h"

#include <array>

namespace stoker::cuda {
namespace {

constexpr int kOldestDriver = 12000;
constexpr const char* kDriverNeeded = "Stoker needs NVIDIA driver 525 (CUDA 12.0) or later";

ir::Target target_of(int device) {
  const auto attribute = [device](cu::DeviceAttribute which) {
    int value = 0;
    driver().cuDeviceGetAttribute(&value, which, device);
    return value;
  };
  return {.architecture = attribute(cu::kMajor) * 10 + attribute(cu::kMinor),
          .multiprocessors = attribute(cu::kMultiprocessors),
          .shared_bytes = attribute(cu::kMostSharedBytes)};
}

int current_ordinal() {
  // Asking for the device of no context is harmless, but compute-sanitizer counts it as an error.
  void* context = nullptr;
  driver().cuCtxGetCurrent.status(&context);
  int device = 0;
  return context != nullptr && driver().cuCtxGetDevice.status(&device) == 0 ? device : 0;
}

}  // namespace

// A failure here shows in the call that the scope is for, and destructors need a scope too, so nothing throws.
Context::Scope::Scope(Context context) {
  void* current = nullptr;
  driver().cuCtxGetCurrent.status(&current);
  pushed_ = current != context.handle_ && driver().cuCtxPushCurrent_v2.status(context.handle_) == 0;
}

Context::Scope::~Scope() {
  void* popped = nullptr;
  if (pushed_) driver().cuCtxPopCurrent_v2.status(&popped);
}

Handle make_stream(Context context) {
  return context.own(driver().cuStreamDestroy_v2, driver().cuStreamCreate, cu::kNonBlocking);
}

void start_driver() {
  const std::optional<int> version = driver_version();
  STOKER_CHECK(version, "cannot use a GPU: no driver was found (libcuda.so.1); {}", kDriverNeeded);
  STOKER_CHECK(*version >= kOldestDriver, "cannot use a GPU: the driver is for CUDA {}; {}", version_name(*version),
               kDriverNeeded);
  const int started = driver().cuInit.status(0);
  STOKER_CHECK(started == 0, "cannot use a GPU: the driver does not start: {}", Driver::describe(started));
}

Gpu open_gpu(std::optional<int> ordinal) {
  start_driver();
  const int number = ordinal ? *ordinal : current_ordinal();
  int count = 0;
  driver().cuDeviceGetCount(&count);
  STOKER_CHECK(number >= 0 && number < count, "cannot use GPU {}: the driver sees {}, numbered from 0", number, count);
  int device = 0;
  driver().cuDeviceGet(&device, number);
  std::array<char, 256> name{};
  driver().cuDeviceGetName(name.data(), name.size() - 1, device);
  const ir::Target target = target_of(device);
  STOKER_CHECK(target.architecture >= kOldestArchitecture,
               "cannot use GPU {} ({}): it is {}, and Stoker needs sm_{} (Turing) or later", number, name.data(),
               target.name(), kOldestArchitecture);
  int pageable = 0;
  driver().cuDeviceGetAttribute(&pageable, cu::kPageableMemoryAccess, device);
  return {number, name.data(), target, *driver_version(), Context(device), pageable != 0};
}

int attribute_of(const Gpu& gpu, cu::DeviceAttribute which) {
  int device = 0;
  int value = 0;
  driver().cuDeviceGet(&device, gpu.ordinal);
  driver().cuDeviceGetAttribute(&value, which, device);
  return value;
}

}  // namespace stoker::cuda
