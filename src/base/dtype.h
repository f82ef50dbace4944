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
  f8e4m3 = 17,
  f8e4m3uz = 18,
  f8e5m2 = 19,
  f8e5m2uz = 20,
  u4 = 21,
  i4 = 22,
  f4e2m1 = 23,
  f8e8m0 = 24,
  u2 = 25,
  i2 = 26,
  f6e2m3 = 27,
  f6e3m2 = 28,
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
  int bits = 8 * bytes;    ///< An element of fewer than 8 still has a byte to itself, except in an ONNX file.
};

std::span<const DTypeInfo> all_dtypes();
const DTypeInfo& info(DType dtype);
std::optional<DType> dtype_from_onnx(int64_t code);
std::optional<DType> dtype_from_name(std::string_view name);

inline int size_of(DType dtype) { return info(dtype).bytes; }
inline bool is_real(DType dtype) { return info(dtype).kind == DTypeInfo::Kind::real; }
inline bool is_integer(DType dtype) { return !is_real(dtype) && dtype != DType::boolean; }

}  // namespace stoker
