#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace stoker {

/// An element type. The values are ONNX's TensorProto codes, and engine files store them.
enum class DType : uint8_t {
  f32 = 1,
  u8 = 2,
  i8 = 3,
  u16 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  bf16 = 16,
};

/// A row of the one table that describes element types.
struct DTypeInfo {
  enum class Kind : uint8_t { real, signed_integer, unsigned_integer, boolean };

  DType dtype;
  Kind kind;
  int bytes;
  const char* name;        ///< In IR text and in scalar.h: "f32".
  const char* label;       ///< For users: "FP32".
  std::optional<int> api;  ///< The nvinfer1::DataType, where TensorRT has one.
};

std::span<const DTypeInfo> all_dtypes();
const DTypeInfo& info(DType dtype);
std::optional<DType> dtype_from_onnx(int64_t code);
std::optional<DType> dtype_from_name(std::string_view name);

inline int size_of(DType dtype) { return info(dtype).bytes; }
inline bool is_real(DType dtype) { return info(dtype).kind == DTypeInfo::Kind::real; }
inline bool is_integer(DType dtype) { return !is_real(dtype) && dtype != DType::boolean; }

}  // namespace stoker
