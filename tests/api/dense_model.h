// A model with a product that is worth tuning, weights that get folded, and a tensor between its steps.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "api/fixture.h"
#include "api/onnx_model.h"

namespace api_test {

inline Floats wave(size_t count, float phase, float size = 1) {
  Floats values(count);
  for (size_t k = 0; k < count; ++k) values[k] = size * std::sin(phase + 0.37F * static_cast<float>(k * k % 101));
  return values;
}

/// y = relu((x first) * scale) second, with x and y of kSize columns.
struct DenseModel {
  static constexpr int64_t kSize = 96;

  float phase = 0;
  Floats first = wave(kSize * kSize, phase + 1, 0.1F);
  Floats scale = wave(kSize, phase + 2);
  Floats second = wave(kSize * kSize, phase + 3, 0.1F);

  /// -1 rows are dynamic.
  std::string onnx(int64_t rows = 4) const {
    return onnx_model(
        {{"x", OnnxValue::kFloat, {rows, kSize}}},
        {{"project", "MatMul", {"x", "first"}, {"p"}},
         {"rescale", "Mul", {"p", "scale"}, {"s"}},
         {"rectify", "Relu", {"s"}, {"r"}},
         {"restore", "MatMul", {"r", "second"}, {"y"}}},
        {{"y", OnnxValue::kFloat, {rows, kSize}}},
        {{"first", {kSize, kSize}, first}, {"scale", {kSize}, scale}, {"second", {kSize, kSize}, second}});
  }

  Floats apply(const Floats& x) const {
    Floats hidden = times(x, first);
    for (size_t k = 0; k < hidden.size(); ++k) hidden[k] = std::max(hidden[k] * scale[k % kSize], 0.0F);
    return times(hidden, second);
  }

 private:
  static Floats times(const Floats& rows, const Floats& matrix) {
    Floats result(rows.size());
    for (size_t at = 0; at < rows.size(); ++at)
      for (size_t k = 0; k < kSize; ++k) result[at] += rows[at / kSize * kSize + k] * matrix[k * kSize + at % kSize];
    return result;
  }
};

inline Floats dense_input(int64_t rows = 4) { return wave(rows * DenseModel::kSize, 0); }

inline std::string bytes_of(const IHostMemory& file) { return {static_cast<const char*>(file.data()), file.size()}; }

}  // namespace api_test
