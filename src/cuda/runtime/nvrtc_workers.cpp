#include "cuda/runtime/nvrtc_workers.h"

#include <fmt/format.h>

#include <filesystem>
#include <mutex>
#include <vector>

#include "base/hash.h"
#include "cuda/runtime/kernel_headers.h"

namespace stoker::cuda {
namespace {

/// What else than the request decides the image. Both sides must agree on it.
std::string toolchain_for(const std::string& source) {
  Hash hash = hash_of(fmt::format("{} {}", nvrtc_version(), fmt::join(kLanguageOptions, " ")));
  for (const KernelHeader* header : headers_included_by(source)) hash = combine(hash, hash_of(header->text));
  return hash.hex();
}

/// The workers that are between compiles. It lives while any compile is running, so no process outlasts a build.
class Pool {
 public:
  static std::shared_ptr<Pool> current() {
    static std::mutex mutex;
    static std::weak_ptr<Pool> latest;
    const std::lock_guard lock(mutex);
    std::shared_ptr<Pool> pool = latest.lock();
    if (!pool) latest = pool = std::make_shared<Pool>();
    return pool;
  }

  /// They end side by side.
  ~Pool() {
    for (const auto& worker : idle_) worker->dismiss();
  }

  Compiled compile(const std::string& source, const std::string& file_name, CodeTarget target) {
    if (const std::unique_lock here(compiling_here_, std::try_to_lock); here)
      return run_nvrtc(source, file_name, target);
    try {
      std::unique_ptr<os::Worker> worker = take();
      Compiled compiled = run_nvrtc_in(*worker, source, file_name, target);
      const std::lock_guard lock(mutex_);
      idle_.push_back(std::move(worker));
      return compiled;
    } catch (const Error&) {
      return run_nvrtc(source, file_name, target);  // If the source is at fault, this says how.
    }
  }

 private:
  std::unique_ptr<os::Worker> take() {
    if (const std::lock_guard lock(mutex_); !idle_.empty()) {
      std::unique_ptr<os::Worker> worker = std::move(idle_.back());
      idle_.pop_back();
      return worker;
    }
    return start_nvrtc_worker();
  }

  std::mutex compiling_here_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<os::Worker>> idle_;
};

}  // namespace

Compiled run_nvrtc_concurrently(const std::string& source, const std::string& file_name, CodeTarget target) {
  return Pool::current()->compile(source, file_name, target);
}

std::unique_ptr<os::Worker> start_nvrtc_worker() {
  std::string program = os::own_folder() + "/stoker-nvrtc";
  // The second place is for a program that Stoker is linked into.
  if (std::error_code absent; !std::filesystem::exists(program, absent))
    program = os::own_folder() + "/../lib/stoker-nvrtc";
  return std::make_unique<os::Worker>(program, "STOKER_CUDA_LIBRARY_PATH=" + nvrtc_folder());
}

Compiled run_nvrtc_in(const os::Worker& worker, const std::string& source, const std::string& file_name,
                      CodeTarget target) {
  os::Message reply = worker.ask({toolchain_for(source), source, file_name, std::to_string(target.architecture),
                                  std::to_string(static_cast<int>(target.form))});
  STOKER_CHECK(reply.size() == 2, "a worker could not compile a kernel: {}", fmt::join(reply, ""));
  return {Bytes::adopt(std::move(reply[0])), std::stoi(reply[1])};
}

os::Message answer_nvrtc_request(const os::Message& request) {
  try {
    STOKER_CHECK(request.size() == 5 && request[0] == toolchain_for(request[1]),
                 "it is of another release, or has another NVRTC");
    const CodeTarget target{std::stoi(request[3]), static_cast<CodeTarget::Form>(std::stoi(request[4]))};
    const Compiled compiled = run_nvrtc(request[1], request[2], target);
    return {std::string(compiled.image.text()), std::to_string(compiled.static_shared_bytes)};
  } catch (const Error& error) {
    return {error.what()};
  }
}

}  // namespace stoker::cuda
