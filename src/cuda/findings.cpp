#include "cuda/findings.h"

#include "cuda/device.h"
#include "cuda/runtime/disk_cache.h"
#include "cuda/runtime/gpu.h"
#include "cuda/runtime/nvrtc_workers.h"

namespace stoker::cuda {
namespace {

constexpr const char* kSource = "extern \"C\" __global__ void kernel() {}";
constexpr CodeTarget kTarget{kOldestArchitecture};

void check_driver(Finding& finding) {
  finding.folder = os::folder_holding(driver().library.symbol("cuDriverGetVersion"));
  start_driver();
  finding.detail = "for CUDA " + version_name(*driver_version());
}

void check_gpu(int ordinal, Finding& finding) {
  const Gpu gpu = open_gpu(ordinal);
  const Context::Scope scope(gpu.context);
  size_t free = 0;
  size_t total = 0;
  driver().cuMemGetInfo_v2(&free, &total);
  finding.detail = fmt::format("{}, {}, {} multiprocessors, {} of {} MiB free", gpu.name, gpu.target.name(),
                               gpu.target.multiprocessors, free >> 20, total >> 20);
}

void check_nvrtc(Finding& finding) {
  finding.folder = nvrtc_folder();
  run_nvrtc(kSource, "check.cu", kTarget);
  finding.detail = version_name(nvrtc_version());
}

void check_worker(Finding& finding) {
  run_nvrtc_in(*start_nvrtc_worker(), kSource, "check.cu", kTarget);
  finding.detail = "compiles kernels on every core";
}

/// The library gives its version as major * 10000 + minor * 100 + patch.
void check_library(const std::vector<std::string>& files, const char* version_function, Finding& finding) {
  void* function = open_library(files).symbol(version_function);
  STOKER_CHECK(function != nullptr, "the library has no {}", version_function);
  finding.folder = os::folder_holding(function);
  const size_t version = reinterpret_cast<size_t (*)()>(function)();
  finding.detail = fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

void check_cublas(Finding& finding) {
  check_library(versions_for_driver("libcublasLt.so"), "cublasLtGetVersion", finding);
}

void check_cudnn(Finding& finding) { check_library({"libcudnn.so.9"}, "cudnnGetVersion", finding); }

void check_cache(Finding& finding) {
  finding.folder = disk_cache::folder();
  const Hash key = hash_of(kSource);
  disk_cache::insert(key, Bytes::adopt(std::string(kSource)));
  STOKER_CHECK(disk_cache::find(key), "it cannot be written, or other users can write to it");
  finding.detail = "writable";
}

std::string install(const char* wheel, const char* purpose) {
  return fmt::format("{}: pip install --target '{}/cuda' {}", purpose, os::own_folder(), wheel);
}

}  // namespace

std::vector<Finding> examine() {
  const bool has_gpu = machine_has_gpu();
  const char* driver_remedy =
      has_gpu ? "install or upgrade NVIDIA's driver; check CUDA_VISIBLE_DEVICES, and docker's --gpus"
              : "this machine has no NVIDIA GPU, so engines are built for the CPU";
  std::vector findings{Finding{"Driver", has_gpu, driver_remedy}.after(check_driver)};
  int gpus = 0;
  if (findings[0].works) driver().cuDeviceGetCount.status(&gpus);
  for (int ordinal = 0; ordinal < gpus; ++ordinal)
    findings.push_back(Finding{fmt::format("GPU {}", ordinal), gpus == 1, "choose another device with --device"}.after(
        std::bind_front(check_gpu, ordinal)));

  findings.push_back(
      Finding{"NVRTC", has_gpu, install("nvidia-cuda-nvrtc-cu12", "to build for a GPU")}.after(check_nvrtc));
  if (findings.back().works) {
    findings.push_back(
        Finding{"stoker-nvrtc", false, "for quicker builds, put it beside libstoker"}.after(check_worker));
    findings.push_back(
        Finding{"Kernel cache", false, "for quicker builds, name a folder in STOKER_CACHE_DIR"}.after(check_cache));
  }
  if (!has_gpu) return findings;
  findings.push_back(Finding{"cuBLASLt", false, install("nvidia-cublas-cu12", "for more tactics")}.after(check_cublas));
  findings.push_back(
      Finding{"cuDNN", false, install("'nvidia-cudnn-cu12>=9,<10'", "for more tactics")}.after(check_cudnn));
  return findings;
}

}  // namespace stoker::cuda
