#pragma once

#include <stoker.h>

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "support/failure.h"

namespace command {

using Shape = std::vector<int64_t>;

/// A dense row-major tensor on the host.
struct Array {
  nvinfer1::DataType type = nvinfer1::DataType::kFLOAT;
  Shape shape;
  std::string bytes;
};

struct NamedArray {
  std::string name;
  Array array;
};

Shape to_shape(const nvinfer1::Dims& dims);
nvinfer1::Dims to_dims(const Shape& shape);
bool is_dynamic(const Shape& shape);
/// "1x3x224x224"; a scalar has no extents to join, and `describe` calls it "scalar".
std::string join_extents(const Shape& shape);
std::string describe(const Shape& shape);
/// "FP32 1x3x224x224"
std::string describe(nvinfer1::DataType type, const Shape& shape);

size_t byte_size(nvinfer1::DataType type, const Shape& shape);
Array converted(const Array& array, nvinfer1::DataType type);
/// Reals lie in -1..1, signed integers in -128..127 and unsigned ones in 0..255.
Array random_array(nvinfer1::DataType type, const Shape& shape, std::mt19937& generator);

}  // namespace command
