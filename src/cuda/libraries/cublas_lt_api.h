// The part of cuBLASLt's interface that Stoker uses. It is the same in versions 12 and 13.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stoker::cuda::lt {

enum Status { kNotSupported = 15 };
enum Type { kF32 = 0, kF16 = 2, kI8 = 3, kI32 = 10, kBf16 = 14, kF8e4m3 = 28 };
enum Compute { kComputeF32 = 68, kComputeI32 = 72, kComputeTf32 = 77 };
enum Operation { kPlain = 0, kTransposed = 1 };
enum Epilogue { kNoEpilogue = 1, kRelu = 2, kBias = 4 };
enum Reduction { kReduceInComputeType = 2 };
enum LayoutAttribute { kBatchCount = 5, kBatchStride = 6 };
enum MatmulAttribute { kOperationA = 3, kOperationB = 4, kEpilogue = 7, kBiasAddress = 8 };
enum PreferenceAttribute {
  kMostWorkspaceBytes = 1,
  kReductions = 3,
  kAlignmentA = 5,
  kAlignmentB = 6,
  kAlignmentC = 7,
  kAlignmentD = 8,
};

struct Algorithm {
  uint64_t opaque[8];
};

struct Suggestion {
  Algorithm algorithm;
  size_t workspace_bytes;
  int status;
  float waves;
  int reserved[4];
};

}  // namespace stoker::cuda::lt

#define STOKER_CUBLAS_LT_FUNCTIONS(X)                                                                            \
  X(cublasLtCreate, void**)                                                                                      \
  X(cublasLtDestroy, void*)                                                                                      \
  X(cublasLtMatrixLayoutCreate, void**, lt::Type, uint64_t, uint64_t, int64_t)                                   \
  X(cublasLtMatrixLayoutDestroy, void*)                                                                          \
  X(cublasLtMatrixLayoutSetAttribute, void*, lt::LayoutAttribute, const void*, size_t)                           \
  X(cublasLtMatmulDescCreate, void**, lt::Compute, lt::Type)                                                     \
  X(cublasLtMatmulDescDestroy, void*)                                                                            \
  X(cublasLtMatmulDescSetAttribute, void*, lt::MatmulAttribute, const void*, size_t)                             \
  X(cublasLtMatmulPreferenceCreate, void**)                                                                      \
  X(cublasLtMatmulPreferenceDestroy, void*)                                                                      \
  X(cublasLtMatmulPreferenceSetAttribute, void*, lt::PreferenceAttribute, const void*, size_t)                   \
  X(cublasLtMatmulAlgoGetHeuristic, void*, void*, void*, void*, void*, void*, void*, int, lt::Suggestion*, int*) \
  X(cublasLtMatmul, void*, void*, const void*, const void*, void*, const void*, void*, const void*, const void*, \
    void*, void*, void*, const lt::Algorithm*, void*, size_t, void*)
