// The values that every other interface speaks in.
#pragma once

#include <cstddef>
#include <cstdint>

// Programs count on these headers to bring CUDA's. Where there are none, the two types that are needed are declared
// here.
#if __has_include(<cuda_runtime_api.h>)
#include <cuda_runtime_api.h>
#else
using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;
#endif

#define STOKER_API __attribute__((visibility("default")))
// Programs mark their own declarations with these.
#define TENSORRTAPI STOKER_API
#define TRT_DEPRECATED [[deprecated]]

namespace stoker {

/// An object that the library makes. It has an identity, so it cannot be copied.
class Interface {
 public:
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;

 protected:
  Interface() = default;
  ~Interface() = default;
};

}  // namespace stoker

namespace nvinfer1 {

using AsciiChar = char;

/// stoker.h adds the element types that TensorRT lacks. No tensor has kINT4 or kFP4, which are packed.
enum class DataType : int32_t {
  kFLOAT = 0,
  kHALF = 1,
  kINT8 = 2,
  kINT32 = 3,
  kBOOL = 4,
  kUINT8 = 5,
  kFP8 = 6,
  kBF16 = 7,
  kINT64 = 8,
  kINT4 = 9,
  kFP4 = 10,
  kE8M0 = 11,
};

enum class TensorIOMode : int32_t { kNONE = 0, kINPUT = 1, kOUTPUT = 2 };
enum class TensorLocation : int32_t { kDEVICE = 0, kHOST = 1 };
enum class OptProfileSelector : int32_t { kMIN = 0, kOPT = 1, kMAX = 2 };

/// Inputs and outputs are always kLINEAR: dense and row-major.
enum class TensorFormat : int32_t {
  kLINEAR = 0,
  kCHW2 = 1,
  kHWC8 = 2,
  kCHW4 = 3,
  kCHW16 = 4,
  kCHW32 = 5,
  kDHWC8 = 6,
  kCDHW32 = 7,
  kHWC = 8,
  kDLA_LINEAR = 9,
  kDLA_HWC4 = 10,
  kHWC16 = 11,
  kDHWC = 12,
};

/// A shape. An extent of -1 is dynamic, and a call that fails returns an nbDims of -1. The library leaves the unused
/// extents zero.
class Dims64 {
 public:
  static constexpr int32_t MAX_DIMS = 8;

  int32_t nbDims;
  int64_t d[MAX_DIMS];
};
using Dims = Dims64;

class Dims2 : public Dims {
 public:
  Dims2() : Dims2(0, 0) {}
  Dims2(int64_t d0, int64_t d1) : Dims{2, {d0, d1}} {}
};

class DimsHW : public Dims2 {
 public:
  using Dims2::Dims2;

  int64_t& h() { return d[0]; }
  int64_t h() const { return d[0]; }
  int64_t& w() { return d[1]; }
  int64_t w() const { return d[1]; }
};

class Dims3 : public Dims {
 public:
  Dims3() : Dims3(0, 0, 0) {}
  Dims3(int64_t d0, int64_t d1, int64_t d2) : Dims{3, {d0, d1, d2}} {}
};

class Dims4 : public Dims {
 public:
  Dims4() : Dims4(0, 0, 0, 0) {}
  Dims4(int64_t d0, int64_t d1, int64_t d2, int64_t d3) : Dims{4, {d0, d1, d2, d3}} {}
};

/// `count` values in host memory. The library copies them in the call that is given them.
class Weights {
 public:
  DataType type;
  const void* values;
  int64_t count;
};

}  // namespace nvinfer1

/// NV_TENSORRT_VERSION, as the library was built with it.
extern "C" STOKER_API int32_t getInferLibVersion() noexcept;
extern "C" STOKER_API int32_t getInferLibMajorVersion() noexcept;
extern "C" STOKER_API int32_t getInferLibMinorVersion() noexcept;
extern "C" STOKER_API int32_t getInferLibPatchVersion() noexcept;
extern "C" STOKER_API int32_t getInferLibBuildVersion() noexcept;
