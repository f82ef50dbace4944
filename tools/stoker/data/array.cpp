#include "data/array.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace command {

using nvinfer1::DataType;
using nvinfer1::Dims;

Shape to_shape(const Dims& dims) {
  checked(dims.nbDims >= 0);
  return {dims.d, dims.d + dims.nbDims};
}

Dims to_dims(const Shape& shape) {
  if (shape.size() > Dims::MAX_DIMS) fail("the shape {} has more than {} axes", describe(shape), Dims::MAX_DIMS);
  Dims dims{static_cast<int32_t>(shape.size()), {}};
  std::ranges::copy(shape, dims.d);
  return dims;
}

bool is_dynamic(const Shape& shape) { return std::ranges::count(shape, -1) > 0; }

std::string join_extents(const Shape& shape) { return fmt::format("{}", fmt::join(shape, "x")); }

std::string describe(const Shape& shape) { return shape.empty() ? "scalar" : join_extents(shape); }

std::string describe(DataType type, const Shape& shape) {
  return fmt::format("{} {}", stoker::getTypeInfo(type).name, describe(shape));
}

size_t byte_size(DataType type, const Shape& shape) {
  int64_t bytes = stoker::getTypeInfo(type).bytes;
  for (const int64_t extent : shape)
    if (__builtin_mul_overflow(bytes, extent, &bytes)) fail("a tensor of {} is too large", describe(type, shape));
  return bytes;
}

Array converted(const Array& array, DataType type) {
  Array result{type, array.shape, std::string(byte_size(type, array.shape), '\0')};
  const size_t count = result.bytes.size() / stoker::getTypeInfo(type).bytes;
  checked(stoker::convertElements(array.type, array.bytes.data(), type, result.bytes.data(), count));
  return result;
}

Array random_array(DataType type, const Shape& shape, std::mt19937& generator) {
  const stoker::TypeInfo info = stoker::getTypeInfo(type);
  const int least = info.kind == stoker::TypeKind::kSIGNED ? -128 : 0;
  std::uniform_int_distribution integers(least, info.kind == stoker::TypeKind::kBOOL ? 1 : least + 255);
  std::uniform_real_distribution reals(-1.0F, 1.0F);

  Array array{type, shape, std::string(byte_size(type, shape), '\0')};
  std::vector<float> values(array.bytes.size() / info.bytes);
  for (float& value : values)
    value = info.kind == stoker::TypeKind::kREAL ? reals(generator) : static_cast<float>(integers(generator));
  checked(stoker::convertElements(DataType::kFLOAT, values.data(), type, array.bytes.data(), values.size()));
  return array;
}

}  // namespace command
