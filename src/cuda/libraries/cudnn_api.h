// The part of cuDNN 9's interface that Stoker uses.
#pragma once

#include <cstddef>

namespace stoker::cuda::dnn {

/// Each status of this kind is in the thousand that starts here.
enum Status { kNotSupported = 3000 };
enum Type { kF32 = 0, kF16 = 2, kBf16 = 9 };
enum Format { kChannelsLast = 1 };
enum Mode { kCrossCorrelation = 1 };
enum Math { kTensorCores = 1, kPlainMultiplyAdds = 3 };
enum Algorithm { kImplicitGemm = 0, kPrecomputedImplicitGemm = 1 };
enum Activation { kRelu = 1, kIdentity = 5 };
enum NanPolicy { kDropNan = 0 };

}  // namespace stoker::cuda::dnn

#define STOKER_CUDNN_FUNCTIONS(X)                                                                                      \
  X(cudnnCreate, void**)                                                                                               \
  X(cudnnDestroy, void*)                                                                                               \
  X(cudnnSetStream, void*, void*)                                                                                      \
  X(cudnnCreateTensorDescriptor, void**)                                                                               \
  X(cudnnDestroyTensorDescriptor, void*)                                                                               \
  X(cudnnSetTensorNdDescriptor, void*, dnn::Type, int, const int*, const int*)                                         \
  X(cudnnCreateFilterDescriptor, void**)                                                                               \
  X(cudnnDestroyFilterDescriptor, void*)                                                                               \
  X(cudnnSetFilterNdDescriptor, void*, dnn::Type, dnn::Format, int, const int*)                                        \
  X(cudnnCreateConvolutionDescriptor, void**)                                                                          \
  X(cudnnDestroyConvolutionDescriptor, void*)                                                                          \
  X(cudnnSetConvolutionNdDescriptor, void*, int, const int*, const int*, const int*, dnn::Mode, dnn::Type)             \
  X(cudnnSetConvolutionMathType, void*, dnn::Math)                                                                     \
  X(cudnnCreateActivationDescriptor, void**)                                                                           \
  X(cudnnDestroyActivationDescriptor, void*)                                                                           \
  X(cudnnSetActivationDescriptor, void*, dnn::Activation, dnn::NanPolicy, double)                                      \
  X(cudnnGetConvolutionForwardWorkspaceSize, void*, void*, void*, void*, void*, dnn::Algorithm, size_t*)               \
  X(cudnnConvolutionForward, void*, const void*, void*, const void*, void*, const void*, void*, dnn::Algorithm, void*, \
    size_t, const void*, void*, void*)                                                                                 \
  X(cudnnConvolutionBiasActivationForward, void*, const void*, void*, const void*, void*, const void*, void*,          \
    dnn::Algorithm, void*, size_t, const void*, void*, const void*, void*, const void*, void*, void*, void*)
