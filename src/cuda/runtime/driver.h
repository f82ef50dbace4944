// The part of the CUDA driver's interface that Stoker uses. Handles and device addresses are all void*.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "cuda/runtime/library.h"

namespace stoker::cuda {
namespace cu {

enum Status { kInvalidValue = 1, kNotInitialised = 3, kStubLibrary = 34, kNoDevice = 100 };
enum DeviceAttribute {
  kKilohertz = 13,
  kMultiprocessors = 16,
  kMemoryKilohertz = 36,
  kMemoryBusBits = 37,
  kMajor = 75,
  kMinor = 76,
  kPageableMemoryAccess = 88,
  kMostSharedBytes = 97
};
enum FunctionAttribute { kPtxVersion = 5, kMostDynamicSharedBytes = 8, kLargeClustersAllowed = 14 };
enum LaunchAttributeId { kClusterExtents = 4, kEarlyLaunch = 6 };
enum PointerAttribute { kMemoryType = 2, kDevicePointer = 3, kIsManaged = 8 };
enum MemoryType { kDeviceMemory = 2 };
enum EventFlag { kSpinning = 0, kBlocking = 1 };
enum StreamFlag { kNonBlocking = 1 };
enum CaptureMode { kThreadLocalCapture = 1, kRelaxedCapture = 2 };
enum TensorMapType { kMapU8 = 0, kMapU16 = 1, kMapU32 = 2, kMapU64 = 4, kMapTf32 = 11 };
enum TensorMapOption { kNoInterleave = 0, kZeroFill = 0, kNoPromotion = 0 };
enum Swizzle { kNoSwizzle = 0, kSwizzle32 = 1, kSwizzle64 = 2, kSwizzle128 = 3 };

struct LaunchAttribute {
  LaunchAttributeId id;
  alignas(8) unsigned value[16];
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void* stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct KernelNode {
  void* function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void** parameters;
  std::array<void*, 3> unused{};
};

}  // namespace cu

#define STOKER_DRIVER_FUNCTIONS(X)                                                                                    \
  X(cuInit, unsigned)                                                                                                 \
  X(cuDriverGetVersion, int*)                                                                                         \
  X(cuGetErrorName, int, const char**)                                                                                \
  X(cuGetErrorString, int, const char**)                                                                              \
  X(cuDeviceGetCount, int*)                                                                                           \
  X(cuDeviceGet, int*, int)                                                                                           \
  X(cuDeviceGetName, char*, int, int)                                                                                 \
  X(cuDeviceGetAttribute, int*, cu::DeviceAttribute, int)                                                             \
  X(cuDevicePrimaryCtxRetain, void**, int)                                                                            \
  X(cuCtxGetCurrent, void**)                                                                                          \
  X(cuCtxGetDevice, int*)                                                                                             \
  X(cuCtxPushCurrent_v2, void*)                                                                                       \
  X(cuCtxPopCurrent_v2, void**)                                                                                       \
  X(cuMemAlloc_v2, void**, size_t)                                                                                    \
  X(cuMemFree_v2, void*)                                                                                              \
  X(cuMemAllocHost_v2, void**, size_t)                                                                                \
  X(cuMemFreeHost, void*)                                                                                             \
  X(cuMemGetInfo_v2, size_t*, size_t*)                                                                                \
  X(cuPointerGetAttribute, void*, cu::PointerAttribute, const void*)                                                  \
  X(cuMemcpyAsync, void*, const void*, size_t, void*)                                                                 \
  X(cuStreamCreate, void**, cu::StreamFlag)                                                                           \
  X(cuStreamDestroy_v2, void*)                                                                                        \
  X(cuStreamSynchronize, void*)                                                                                       \
  X(cuStreamWaitEvent, void*, void*, unsigned)                                                                        \
  X(cuStreamBeginCapture_v2, void*, cu::CaptureMode)                                                                  \
  X(cuStreamEndCapture, void*, void**)                                                                                \
  X(cuStreamIsCapturing, void*, int*)                                                                                 \
  X(cuStreamGetCaptureInfo_v2, void*, int*, uint64_t*, void**, void* const**, size_t*)                                \
  X(cuThreadExchangeStreamCaptureMode, cu::CaptureMode*)                                                              \
  X(cuEventCreate, void**, unsigned)                                                                                  \
  X(cuEventDestroy_v2, void*)                                                                                         \
  X(cuEventRecord, void*, void*)                                                                                      \
  X(cuEventSynchronize, void*)                                                                                        \
  X(cuEventElapsedTime, float*, void*, void*)                                                                         \
  X(cuGraphInstantiateWithFlags, void**, void*, uint64_t)                                                             \
  X(cuGraphLaunch, void*, void*)                                                                                      \
  X(cuGraphExecKernelNodeSetParams_v2, void*, void*, const cu::KernelNode*)                                           \
  X(cuGraphDestroy, void*)                                                                                            \
  X(cuGraphExecDestroy, void*)                                                                                        \
  X(cuModuleLoadData, void**, const void*)                                                                            \
  X(cuModuleUnload, void*)                                                                                            \
  X(cuModuleGetFunction, void**, void*, const char*)                                                                  \
  X(cuFuncGetAttribute, int*, cu::FunctionAttribute, void*)                                                           \
  X(cuFuncSetAttribute, void*, cu::FunctionAttribute, int)                                                            \
  X(cuLaunchKernelEx, const cu::LaunchConfig*, void*, void**, void**)                                                 \
  X(cuTensorMapEncodeTiled, void*, cu::TensorMapType, uint32_t, void*, const uint64_t*, const uint64_t*,              \
    const uint32_t*, const uint32_t*, cu::TensorMapOption, cu::Swizzle, cu::TensorMapOption, cu::TensorMapOption)     \
  X(cuTensorMapEncodeIm2col, void*, cu::TensorMapType, uint32_t, void*, const uint64_t*, const uint64_t*, const int*, \
    const int*, uint32_t, uint32_t, const uint32_t*, cu::TensorMapOption, cu::Swizzle, cu::TensorMapOption,           \
    cu::TensorMapOption)

struct Driver {
  static std::string describe(int status);

  os::SharedLibrary library;
  STOKER_DRIVER_FUNCTIONS(STOKER_ENTRY)
};

/// Throws if no driver is installed.
const Driver& driver();

/// The newest CUDA that the driver runs, as in 12040; nothing if no driver is installed.
std::optional<int> driver_version();

/// "12.4"
std::string version_name(int version);

}  // namespace stoker::cuda
