#include "base/dtype.h"

#include <array>

#include "base/error.h"

namespace stoker {
namespace {

using enum DTypeInfo::Kind;

constexpr std::array<DTypeInfo, 25> kTable{{
    {DType::f32, real, 4, "f32", "FP32", 0},
    {DType::i64, signed_integer, 8, "i64", "INT64", 8},
    {DType::f16, real, 2, "f16", "FP16", 1},
    {DType::boolean, boolean, 1, "boolean", "BOOL", 4},
    {DType::bf16, real, 2, "bf16", "BF16", 7},
    {DType::f64, real, 8, "f64", "FP64", std::nullopt},
    {DType::i8, signed_integer, 1, "i8", "INT8", 2},
    {DType::i16, signed_integer, 2, "i16", "INT16", std::nullopt},
    {DType::i32, signed_integer, 4, "i32", "INT32", 3},
    {DType::u8, unsigned_integer, 1, "u8", "UINT8", 5},
    {DType::u16, unsigned_integer, 2, "u16", "UINT16", std::nullopt},
    {DType::u32, unsigned_integer, 4, "u32", "UINT32", std::nullopt},
    {DType::u64, unsigned_integer, 8, "u64", "UINT64", std::nullopt},
    {DType::f8e4m3, real, 1, "f8e4m3", "FP8", 6},
    {DType::f8e4m3uz, real, 1, "f8e4m3uz", "FP8E4M3FNUZ", std::nullopt},
    {DType::f8e5m2, real, 1, "f8e5m2", "FP8E5M2", std::nullopt},
    {DType::f8e5m2uz, real, 1, "f8e5m2uz", "FP8E5M2FNUZ", std::nullopt},
    {DType::f8e8m0, real, 1, "f8e8m0", "E8M0", 11},
    // TensorRT's INT4 and FP4 are packed, so they are not these.
    {DType::f6e2m3, real, 1, "f6e2m3", "FP6E2M3", std::nullopt, 6},
    {DType::f6e3m2, real, 1, "f6e3m2", "FP6E3M2", std::nullopt, 6},
    {DType::f4e2m1, real, 1, "f4e2m1", "FP4", std::nullopt, 4},
    {DType::i4, signed_integer, 1, "i4", "INT4", std::nullopt, 4},
    {DType::u4, unsigned_integer, 1, "u4", "UINT4", std::nullopt, 4},
    {DType::i2, signed_integer, 1, "i2", "INT2", std::nullopt, 2},
    {DType::u2, unsigned_integer, 1, "u2", "UINT2", std::nullopt, 2},
}};

}  // namespace

std::span<const DTypeInfo> all_dtypes() { return kTable; }

const DTypeInfo& info(DType dtype) {
  for (const DTypeInfo& row : kTable)
    if (row.dtype == dtype) return row;
  fail("element type {} is unknown", static_cast<int>(dtype));
}

std::optional<DType> dtype_from_onnx(int64_t code) {
  for (const DTypeInfo& row : kTable)
    if (static_cast<int64_t>(row.dtype) == code) return row.dtype;
  return std::nullopt;
}

std::optional<DType> dtype_from_name(std::string_view name) {
  for (const DTypeInfo& row : kTable)
    if (row.name == name) return row.dtype;
  return std::nullopt;
}

}  // namespace stoker
