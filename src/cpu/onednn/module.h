// The interface of libstoker_onednn.so, which holds every call to oneDNN. It is built with the library that opens it.
#pragma once

#include <cstdint>
#include <vector>

namespace stoker::cpu::onednn {

using Sizes = std::vector<int64_t>;

struct Layout {
  Sizes shape;
  Sizes strides;

  bool operator==(const Layout&) const = default;
};

/// An ir::Product on f32 operands that are dense in some order of their axes, and not empty. The result is
/// [batch, row, column] for a matrix product, and [image, spatial..., channel] for a convolution.
struct Problem {
  Layout a, b, result;
  Sizes strides, dilations, before, after;  ///< Of the window; empty for a matrix product.
  bool constant_b = false;

  bool operator==(const Problem&) const = default;
};

/// Runs the problems of one Group, on any number of threads at once. Its methods throw what oneDNN throws.
class Multiplier {
 public:
  virtual ~Multiplier() = default;
  /// Does ahead of time what the first `run` would.
  virtual void prepare(const Problem& problem) = 0;
  /// A constant `b` is packed once for each `b_identity`.
  virtual void run(const Problem& problem, const float* a, const float* b, const void* b_identity, float* result) = 0;
};

constexpr const char* kModuleName = "libstoker_onednn.so";
constexpr const char* kFactoryName = "stoker_new_multiplier";
using Factory = Multiplier* (*)();

}  // namespace stoker::cpu::onednn
