// A GPU that cannot be used is an error that says why.
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "base/error.h"
#include "base/os.h"
#include "cuda/device.h"
#include "cuda/libraries/cudnn.h"

namespace stoker::test {
namespace {

struct Claims {
  int version = 12040;
  int status = 0;
  int major = 8;
};

/// Prints what opening the fake driver's GPU comes to, and ends the process.
void open_fake(const Claims& claims, int ordinal = 0, std::optional<ir::Target> target = {}) {
  setenv("STOKER_CUDA_LIBRARY_PATH", FAKE_DRIVER_FOLDER, 1);
  setenv("FAKE_VERSION", std::to_string(claims.version).c_str(), 1);
  setenv("FAKE_STATUS", std::to_string(claims.status).c_str(), 1);
  setenv("FAKE_MAJOR", std::to_string(claims.major).c_str(), 1);
  try {
    std::cerr << (cuda::machine_has_gpu() ? "has a GPU; " : "has no GPU; ");
    cuda::open_device(ordinal, target, {});
  } catch (const Error& error) {
    std::cerr << error.what();
  }
  std::_Exit(0);
}

const testing::ExitedWithCode kExits(0);

TEST(Refusal, NamesTheOldestDriver) {
  EXPECT_EXIT(open_fake({.version = 11080}), kExits, "has a GPU; .*for CUDA 11.8.* 525 .CUDA 12.0");
}

TEST(Refusal, NamesTheOldestArchitecture) {
  EXPECT_EXIT(open_fake({.major = 7}), kExits, "has a GPU; .*GPU 0 .Fake.: it is sm_70, and Stoker needs sm_75");
}

TEST(Refusal, TellsABrokenDriverFromAMissingGpu) {
  EXPECT_EXIT(open_fake({.status = 803}), kExits, "has a GPU; .*does not start: it is a fake .FAKE_ERROR");
}

TEST(Refusal, ACardThatTheDriverDoesNotSeeIsStillAGpu) {
  const char* verdict = os::has_display_controller(0x10DE) ? "has a GPU; .*does not start" : "has no GPU; ";
  for (const int no_device_or_stub : {100, 34}) EXPECT_EXIT(open_fake({.status = no_device_or_stub}), kExits, verdict);
}

TEST(Refusal, NamesAGpuThatIsNotThere) { EXPECT_EXIT(open_fake({}, 3), kExits, "GPU 3: the driver sees 1"); }

TEST(Refusal, NamesATargetThatIsNewerThanTheGpu) {
  EXPECT_EXIT(open_fake({}, 0, cuda::target_named("sm_90")), kExits, "code for sm_90 on GPU 0 .Fake., which is sm_80");
}

/// Prints what opening a cuDNN of just these files comes to, and ends the process.
void open_fake_cudnn(std::initializer_list<const char*> files) {
  const std::filesystem::path folder = fmt::format("{}cudnn_{}", testing::TempDir(), getpid());
  create_directory(folder);
  for (const char* file : files) std::filesystem::copy_file(FAKE_DRIVER_FOLDER "/libcuda.so.1", folder / file);
  setenv("STOKER_CUDA_LIBRARY_PATH", folder.c_str(), 1);
  try {
    cuda::open_cudnn();
  } catch (const plan::Declined& declined) {
    std::cerr << declined.what();
  }
  remove_all(folder);
  std::_Exit(0);
}

TEST(Refusal, NamesWhatCudnnWouldEndTheProcessFor) {
  EXPECT_EXIT(open_fake_cudnn({"libcudnn.so.9"}), kExits, "cannot load .*libcudnn_cnn.so.9");
  EXPECT_EXIT(open_fake_cudnn({"libcudnn.so.9", "libcudnn_cnn.so.9"}), kExits, "cannot load libcublasLt.so.99");
}

}  // namespace
}  // namespace stoker::test
