// What Stoker adds to TensorRT's interfaces. Calls fail, and objects are released, as stoker/runtime.h says.
#pragma once

#include <cstddef>
#include <cstdint>

#include "NvInfer.h"
#include "stoker/device.h"
#include "stoker/inspect.h"
#include "stoker/precision.h"
#include "stoker/verify.h"

namespace stoker {

/// `device` is "cpu" or a GPU's number; null or "" restores the default. That is STOKER_DEVICE, or else the current
/// GPU, or else, for a build on a machine with no NVIDIA GPU, the CPU. An engine is loaded on the kind of device that
/// it was built for, unless this asks for the other.
STOKER_API void setDevice(nvinfer1::IBuilderConfig& config, const char* device) noexcept;
STOKER_API void setDevice(nvinfer1::IRuntime& runtime, const char* device) noexcept;

/// `target` is an architecture such as "sm_86". Alone, it needs no GPU: the engine is built by heuristics, and when
/// loaded can be inspected but not run. With setDevice as well, that GPU runs the target's code.
STOKER_API void setTarget(nvinfer1::IBuilderConfig& config, const char* target) noexcept;
STOKER_API void setTarget(nvinfer1::IRuntime& runtime, const char* target) noexcept;

/// Whether the graph is rewritten and fused, as it is by default. Without that an engine is slow, but tells whether a
/// wrong result comes from the optimiser.
STOKER_API void setGraphOptimization(nvinfer1::IBuilderConfig& config, bool enabled) noexcept;

/// Whether Stoker's sm_90a tactics may be used, as they may by default.
STOKER_API void setHopperTactics(nvinfer1::IBuilderConfig& config, bool enabled) noexcept;

/// Text of the user's own, such as class names, for the engine file to keep under a key. A null value removes the key.
STOKER_API bool setMetadata(nvinfer1::IBuilderConfig& config, const char* key, const char* value) noexcept;
/// Null if there is no such key.
STOKER_API const char* getMetadata(const nvinfer1::ICudaEngine& engine, const char* key) noexcept;
/// The keys in order. Null after the last.
STOKER_API const char* getMetadataKey(const nvinfer1::ICudaEngine& engine, int32_t index) noexcept;

/// Whether a load may compile the kernels that an engine lacks for this GPU or release, as it may by default. If not,
/// such an engine is an error.
STOKER_API void setRecompilation(nvinfer1::IRuntime& runtime, bool allowed) noexcept;

/// Makes a run that is in a Loop, on another thread, fail at its next iteration. Later runs are not affected.
STOKER_API void cancel(nvinfer1::IExecutionContext& context) noexcept;

/// Makes an output share the memory of an input of its type and shape, so that a run updates that input. What a scatter
/// leaves untouched is not copied. A null `inputName` undoes it. The build checks the names.
STOKER_API bool setOutputAlias(nvinfer1::IBuilderConfig& config, const char* outputName,
                               const char* inputName) noexcept;

/// Promises that every input dimension of this name is a multiple of `factor`, in all profiles. Other sizes are then
/// refused, and the builder simplifies what it can. The build checks the name, and the profiles' extents.
STOKER_API bool setDimensionMultiple(nvinfer1::IBuilderConfig& config, const char* dimensionName,
                                     int64_t factor) noexcept;

/// Whether an ONNX model can be built, found without a GPU. The logger gets each input and output as information, and
/// each node that stands in the way as an error.
STOKER_API bool checkModel(const char* path, nvinfer1::ILogger& logger) noexcept;

/// A hash of an ONNX file and its external data, to key a cache of engines. 0 if they cannot be read.
STOKER_API uint64_t hashModel(const char* path, nvinfer1::ILogger& logger) noexcept;

/// The operators that models may hold, such as "Relu" and "com.microsoft.Attention". Null after the last.
STOKER_API const char* getOperatorName(int32_t index) noexcept;

/// Writes an engine file or a timing cache so that a crash or a full disk leaves the old file whole.
STOKER_API bool save(const nvinfer1::IHostMemory& file, const char* path) noexcept;
/// The same for any other bytes, such as a calibration cache.
STOKER_API bool saveBytes(const void* blob, size_t size, const char* path, nvinfer1::ILogger& logger) noexcept;

/// As deserializeCudaEngine, but the engine shares the memory and makes no copy of it. `engineFile` may be deleted, but
/// not written to.
STOKER_API nvinfer1::ICudaEngine* load(nvinfer1::IRuntime& runtime, const nvinfer1::IHostMemory& engineFile) noexcept;
/// Likewise, from a file that it maps. The file may be replaced, as by `save`, but not written to while the engine
/// lives.
STOKER_API nvinfer1::ICudaEngine* loadFile(nvinfer1::IRuntime& runtime, const char* path) noexcept;

/// Whether runs are replayed from CUDA graphs, as they are by default.
STOKER_API void setGraphReplay(nvinfer1::IExecutionContext& context, bool enabled) noexcept;

/// By index, which tells apart the two entries of a tensor that is both an input and an output.
STOKER_API nvinfer1::TensorIOMode getIOMode(const nvinfer1::ICudaEngine& engine, int32_t index) noexcept;

// The element types that TensorRT lacks. Each is 256 more than ONNX's code for it.
constexpr auto kUINT16 = static_cast<nvinfer1::DataType>(260);
constexpr auto kINT16 = static_cast<nvinfer1::DataType>(261);
constexpr auto kDOUBLE = static_cast<nvinfer1::DataType>(267);
constexpr auto kUINT32 = static_cast<nvinfer1::DataType>(268);
constexpr auto kUINT64 = static_cast<nvinfer1::DataType>(269);
constexpr auto kFP8E4M3FNUZ = static_cast<nvinfer1::DataType>(274);
constexpr auto kFP8E5M2 = static_cast<nvinfer1::DataType>(275);
constexpr auto kFP8E5M2FNUZ = static_cast<nvinfer1::DataType>(276);
// An element of these lies in the low bits of a byte of its own, as in NumPy's ml_dtypes.
constexpr auto kUINT4 = static_cast<nvinfer1::DataType>(277);
constexpr auto kINT4 = static_cast<nvinfer1::DataType>(278);
constexpr auto kFP4 = static_cast<nvinfer1::DataType>(279);
constexpr auto kUINT2 = static_cast<nvinfer1::DataType>(281);
constexpr auto kINT2 = static_cast<nvinfer1::DataType>(282);
constexpr auto kFP6E2M3 = static_cast<nvinfer1::DataType>(283);
constexpr auto kFP6E3M2 = static_cast<nvinfer1::DataType>(284);

enum class TypeKind : int32_t { kREAL = 0, kSIGNED = 1, kUNSIGNED = 2, kBOOL = 3 };

struct TypeInfo {
  const char* name;  ///< Such as "FP32". Null if no tensor can have the type.
  TypeKind kind;
  int32_t bytes;
};

STOKER_API TypeInfo getTypeInfo(nvinfer1::DataType type) noexcept;

/// Converts `count` elements in host memory as the Cast operator does. False if either type has no TypeInfo.
STOKER_API bool convertElements(nvinfer1::DataType fromType, const void* from, nvinfer1::DataType toType, void* to,
                                std::size_t count) noexcept;

}  // namespace stoker
