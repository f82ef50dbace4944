// NVIDIA's run-time compiler.
#pragma once

#include <array>
#include <cstddef>
#include <string>

#include "base/bytes.h"
#include "cuda/runtime/library.h"

namespace stoker::cuda {

#define STOKER_NVRTC_FUNCTIONS(X)                                                                      \
  X(nvrtcVersion, int*, int*)                                                                          \
  X(nvrtcGetNumSupportedArchs, int*)                                                                   \
  X(nvrtcGetSupportedArchs, int*)                                                                      \
  X(nvrtcCreateProgram, void**, const char*, const char*, int, const char* const*, const char* const*) \
  X(nvrtcDestroyProgram, void**)                                                                       \
  X(nvrtcCompileProgram, void*, int, const char* const*)                                               \
  X(nvrtcGetProgramLogSize, void*, size_t*)                                                            \
  X(nvrtcGetProgramLog, void*, char*)                                                                  \
  X(nvrtcGetPTXSize, void*, size_t*)                                                                   \
  X(nvrtcGetPTX, void*, char*)                                                                         \
  X(nvrtcGetCUBINSize, void*, size_t*)                                                                 \
  X(nvrtcGetCUBIN, void*, char*)

inline constexpr std::array kLanguageOptions{"--std=c++20", "--device-as-default-execution-space"};

/// What code is compiled to.
struct CodeTarget {
  enum class Form {
    cubin,
    specific_cubin,  ///< With the instructions that only this architecture has, as in sm_90a.
    ptx,
  };

  int architecture = 0;
  Form form = Form::cubin;

  /// "sm_86", "sm_90a" or "compute_75".
  std::string name() const;
};

struct Compiled {
  Bytes image;  ///< PTX ends in a zero byte.
  int static_shared_bytes = 0;
};

/// As in 12040. Like `run_nvrtc`, it throws if there is no NVRTC that the driver can run.
int nvrtc_version();
/// Where it was found.
std::string nvrtc_folder();

/// For an architecture that is newer than NVRTC, the result is the newest PTX that it knows.
Compiled run_nvrtc(const std::string& source, const std::string& file_name, CodeTarget target);

}  // namespace stoker::cuda
