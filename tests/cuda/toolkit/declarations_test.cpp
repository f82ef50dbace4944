// Holds Stoker's own declarations against NVIDIA's headers, where those are installed.
#include <gtest/gtest.h>

#include <string>
#include <type_traits>
#include <vector>

#include "cuda/libraries/cublas_lt_api.h"
#include "cuda/libraries/cudnn_api.h"
#include "cuda/runtime/driver.h"
#include "cuda/runtime/launch.h"
#include "cuda/runtime/nvrtc.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>)
#include <cuda.h>
#include <cudaTypedefs.h>
#include <nvrtc.h>
#endif
#if CUDA_VERSION >= 13000
// Drivers keep this version, but the header declares only its successor, which needs a driver for CUDA 12.3.
std::remove_pointer_t<PFN_cuStreamGetCaptureInfo_v11030> cuStreamGetCaptureInfo_v2;  // NOLINT(*-identifier-naming)
#endif
#if CUDA_VERSION >= 12000 && __has_include(<cublasLt.h>)
#include <cublasLt.h>
#endif
#if CUDA_VERSION >= 12000 && __has_include(<cudnn.h>)
#include <cudnn.h>
#endif

namespace stoker::cuda {
namespace {

/// How a value is passed. An opaque handle, a device address and a void* are all alike; any other pointer says what
/// it points to.
template <class T>
std::string passing() {
  using Target = std::remove_cv_t<std::remove_pointer_t<T>>;
  if constexpr (std::is_pointer_v<T> && std::is_scalar_v<Target>) return passing<Target>() + "*";
  using Sized = std::conditional_t<std::is_pointer_v<T>, std::uintptr_t, T>;
  return (std::is_floating_point_v<T> ? "real" : "word") + std::to_string(sizeof(Sized));
}

template <class Result, class... Parameters>
std::vector<std::string> convention(Result (* /*function*/)(Parameters...)) {
  return {passing<Result>(), passing<Parameters>()...};
}

#define EXPECT_SIGNATURE(name, ...) \
  EXPECT_EQ(convention(static_cast<int (*)(__VA_ARGS__)>(nullptr)), convention(decltype(&::name){})) << #name;
#define EXPECT_VALUE(ours, theirs) EXPECT_EQ(static_cast<int>(ours), static_cast<int>(theirs))

TEST(Declarations, OfTheDriverAndNvrtc) {
#if CUDA_VERSION >= 12000
  STOKER_DRIVER_FUNCTIONS(EXPECT_SIGNATURE)
  STOKER_NVRTC_FUNCTIONS(EXPECT_SIGNATURE)
  EXPECT_VALUE(cu::kStubLibrary, CUDA_ERROR_STUB_LIBRARY);
  EXPECT_VALUE(cu::kInvalidValue, CUDA_ERROR_INVALID_VALUE);
  EXPECT_VALUE(cu::kNotInitialised, CUDA_ERROR_NOT_INITIALIZED);
  EXPECT_VALUE(cu::kPageableMemoryAccess, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
  EXPECT_VALUE(cu::kDevicePointer, CU_POINTER_ATTRIBUTE_DEVICE_POINTER);
  EXPECT_VALUE(cu::kMemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
  EXPECT_VALUE(cu::kIsManaged, CU_POINTER_ATTRIBUTE_IS_MANAGED);
  EXPECT_VALUE(cu::kDeviceMemory, CU_MEMORYTYPE_DEVICE);
  EXPECT_VALUE(cu::kSpinning, CU_EVENT_DEFAULT);
  EXPECT_VALUE(cu::kBlocking, CU_EVENT_BLOCKING_SYNC);
  EXPECT_VALUE(cu::kNoDevice, CUDA_ERROR_NO_DEVICE);
  EXPECT_VALUE(cu::kKilohertz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
  EXPECT_VALUE(cu::kMemoryKilohertz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
  EXPECT_VALUE(cu::kMemoryBusBits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
  EXPECT_VALUE(cu::kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_VALUE(cu::kMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_VALUE(cu::kMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_VALUE(cu::kMostSharedBytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  EXPECT_VALUE(cu::kPtxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION);
  EXPECT_VALUE(cu::kMostDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  EXPECT_VALUE(cu::kLargeClustersAllowed, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
  EXPECT_VALUE(cu::kClusterExtents, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
  EXPECT_VALUE(cu::kEarlyLaunch, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  EXPECT_VALUE(cu::kNonBlocking, CU_STREAM_NON_BLOCKING);
  EXPECT_VALUE(cu::kThreadLocalCapture, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  EXPECT_VALUE(cu::kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_VALUE(cu::kMapU8, CU_TENSOR_MAP_DATA_TYPE_UINT8);
  EXPECT_VALUE(cu::kMapU16, CU_TENSOR_MAP_DATA_TYPE_UINT16);
  EXPECT_VALUE(cu::kMapU32, CU_TENSOR_MAP_DATA_TYPE_UINT32);
  EXPECT_VALUE(cu::kMapU64, CU_TENSOR_MAP_DATA_TYPE_UINT64);
  EXPECT_VALUE(cu::kMapTf32, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32);
  EXPECT_VALUE(cu::kNoInterleave, CU_TENSOR_MAP_INTERLEAVE_NONE);
  EXPECT_VALUE(cu::kZeroFill, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  EXPECT_VALUE(cu::kNoPromotion, CU_TENSOR_MAP_L2_PROMOTION_NONE);
  EXPECT_VALUE(cu::kNoSwizzle, CU_TENSOR_MAP_SWIZZLE_NONE);
  EXPECT_VALUE(cu::kSwizzle32, CU_TENSOR_MAP_SWIZZLE_32B);
  EXPECT_VALUE(cu::kSwizzle64, CU_TENSOR_MAP_SWIZZLE_64B);
  EXPECT_VALUE(cu::kSwizzle128, CU_TENSOR_MAP_SWIZZLE_128B);
  EXPECT_EQ(sizeof(cu::LaunchAttribute), sizeof(CUlaunchAttribute));
  EXPECT_EQ(offsetof(cu::LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
  EXPECT_EQ(sizeof(cu::LaunchConfig), sizeof(CUlaunchConfig));
  EXPECT_EQ(offsetof(cu::LaunchConfig, block), offsetof(CUlaunchConfig, blockDimX));
  EXPECT_EQ(offsetof(cu::LaunchConfig, shared_bytes), offsetof(CUlaunchConfig, sharedMemBytes));
  EXPECT_EQ(offsetof(cu::LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_EQ(offsetof(cu::LaunchConfig, attributes), offsetof(CUlaunchConfig, attrs));
  EXPECT_EQ(offsetof(cu::LaunchConfig, attribute_count), offsetof(CUlaunchConfig, numAttrs));
  EXPECT_EQ(sizeof(cu::KernelNode), sizeof(CUDA_KERNEL_NODE_PARAMS));
  EXPECT_EQ(offsetof(cu::KernelNode, block), offsetof(CUDA_KERNEL_NODE_PARAMS, blockDimX));
  EXPECT_EQ(offsetof(cu::KernelNode, shared_bytes), offsetof(CUDA_KERNEL_NODE_PARAMS, sharedMemBytes));
  EXPECT_EQ(offsetof(cu::KernelNode, parameters), offsetof(CUDA_KERNEL_NODE_PARAMS, kernelParams));
  EXPECT_EQ(sizeof(ArgumentBlock), sizeof(CUtensorMap));
  EXPECT_GE(alignof(ArgumentBlock), alignof(CUtensorMap));
#else
  GTEST_SKIP() << "CUDA's headers are not installed";
#endif
}

TEST(Declarations, OfCublasLt) {
#ifdef CUBLAS_VER_MAJOR
  STOKER_CUBLAS_LT_FUNCTIONS(EXPECT_SIGNATURE)
  EXPECT_VALUE(lt::kNotSupported, CUBLAS_STATUS_NOT_SUPPORTED);
  EXPECT_VALUE(lt::kF32, CUDA_R_32F);
  EXPECT_VALUE(lt::kF16, CUDA_R_16F);
  EXPECT_VALUE(lt::kBf16, CUDA_R_16BF);
  EXPECT_VALUE(lt::kI8, CUDA_R_8I);
  EXPECT_VALUE(lt::kI32, CUDA_R_32I);
  EXPECT_VALUE(lt::kF8e4m3, CUDA_R_8F_E4M3);
  EXPECT_VALUE(lt::kComputeI32, CUBLAS_COMPUTE_32I);
  EXPECT_VALUE(lt::kComputeF32, CUBLAS_COMPUTE_32F);
  EXPECT_VALUE(lt::kComputeTf32, CUBLAS_COMPUTE_32F_FAST_TF32);
  EXPECT_VALUE(lt::kPlain, CUBLAS_OP_N);
  EXPECT_VALUE(lt::kTransposed, CUBLAS_OP_T);
  EXPECT_VALUE(lt::kNoEpilogue, CUBLASLT_EPILOGUE_DEFAULT);
  EXPECT_VALUE(lt::kRelu, CUBLASLT_EPILOGUE_RELU);
  EXPECT_VALUE(lt::kBias, CUBLASLT_EPILOGUE_BIAS);
  EXPECT_VALUE(lt::kReduceInComputeType, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  EXPECT_VALUE(lt::kBatchCount, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
  EXPECT_VALUE(lt::kBatchStride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
  EXPECT_VALUE(lt::kOperationA, CUBLASLT_MATMUL_DESC_TRANSA);
  EXPECT_VALUE(lt::kOperationB, CUBLASLT_MATMUL_DESC_TRANSB);
  EXPECT_VALUE(lt::kEpilogue, CUBLASLT_MATMUL_DESC_EPILOGUE);
  EXPECT_VALUE(lt::kBiasAddress, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
  EXPECT_VALUE(lt::kMostWorkspaceBytes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
  EXPECT_VALUE(lt::kReductions, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
  EXPECT_VALUE(lt::kAlignmentA, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
  EXPECT_VALUE(lt::kAlignmentB, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES);
  EXPECT_VALUE(lt::kAlignmentC, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES);
  EXPECT_VALUE(lt::kAlignmentD, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES);
  EXPECT_VALUE(lt::kRelu | lt::kBias, CUBLASLT_EPILOGUE_RELU_BIAS);
  EXPECT_EQ(sizeof(lt::Suggestion), sizeof(cublasLtMatmulHeuristicResult_t));
  EXPECT_EQ(offsetof(lt::Suggestion, workspace_bytes), offsetof(cublasLtMatmulHeuristicResult_t, workspaceSize));
  EXPECT_EQ(offsetof(lt::Suggestion, status), offsetof(cublasLtMatmulHeuristicResult_t, state));
#else
  GTEST_SKIP() << "cuBLASLt's header is not installed";
#endif
}

TEST(Declarations, OfCudnn) {
#if CUDNN_MAJOR == 9
  STOKER_CUDNN_FUNCTIONS(EXPECT_SIGNATURE)
  EXPECT_VALUE(dnn::kNotSupported, CUDNN_STATUS_NOT_SUPPORTED);
  EXPECT_VALUE(dnn::kF32, CUDNN_DATA_FLOAT);
  EXPECT_VALUE(dnn::kF16, CUDNN_DATA_HALF);
  EXPECT_VALUE(dnn::kBf16, CUDNN_DATA_BFLOAT16);
  EXPECT_VALUE(dnn::kChannelsLast, CUDNN_TENSOR_NHWC);
  EXPECT_VALUE(dnn::kCrossCorrelation, CUDNN_CROSS_CORRELATION);
  EXPECT_VALUE(dnn::kTensorCores, CUDNN_TENSOR_OP_MATH);
  EXPECT_VALUE(dnn::kPlainMultiplyAdds, CUDNN_FMA_MATH);
  EXPECT_VALUE(dnn::kImplicitGemm, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM);
  EXPECT_VALUE(dnn::kPrecomputedImplicitGemm, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM);
  EXPECT_VALUE(dnn::kRelu, CUDNN_ACTIVATION_RELU);
  EXPECT_VALUE(dnn::kIdentity, CUDNN_ACTIVATION_IDENTITY);
  EXPECT_VALUE(dnn::kDropNan, CUDNN_NOT_PROPAGATE_NAN);
#else
  GTEST_SKIP() << "cuDNN 9's headers are not installed";
#endif
}

}  // namespace
}  // namespace stoker::cuda
