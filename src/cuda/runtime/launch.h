// A KernelSpec with its sizes and addresses known.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "cuda/kernel_spec.h"

namespace stoker::cuda {

constexpr int kMostTensorAxes = 5;

/// A TensorMapSpec, evaluated and held against the hardware's limits. Axes are innermost first.
struct TensorView {
  const TensorMapSpec& spec;
  std::byte* base = nullptr;
  int element_bytes = 0;
  int rank = 0;
  std::array<uint64_t, kMostTensorAxes> extents{};
  std::array<uint64_t, kMostTensorAxes> stride_bytes{};  ///< The first is `element_bytes`.
  std::array<uint32_t, kMostTensorAxes> box{};
  std::array<uint32_t, kMostTensorAxes> steps{};

  bool im2col() const { return !spec.lower_corner.empty(); }
};

/// The bytes of one TensorMap, and the unit that a kernel's Arguments are packed in.
struct alignas(128) ArgumentBlock {
  std::array<uint64_t, 16> words{};
};

struct Launch {
  const ir::Group& group;
  const KernelSpec& spec;
  const plan::Arguments& arguments;
  std::array<unsigned, 3> grid{};
  int symbol_count = 0;

  /// The kernel's parameter, as codegen/source.h lays it out.
  std::vector<ArgumentBlock> pack(const std::function<ArgumentBlock(const TensorView&)>& encode) const;
};

/// Throws if no GPU could launch it.
std::array<unsigned, 3> evaluate_grid(const KernelSpec& spec, std::span<const int64_t> symbols);

}  // namespace stoker::cuda
