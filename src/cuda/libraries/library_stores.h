// A Product's stores, divided between a library's epilogue and a generated kernel.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "ir/program.h"

namespace stoker::cuda {

/// Part of a slot, as [batch, row, column]. The offset and strides count elements.
struct Matrix {
  int slot = 0;
  DType dtype = DType::f32;
  int64_t offset = 0;
  std::array<int64_t, 3> strides{};
};

/// The library writes out = relu(sums + bias + residual), less what is absent. All three are of one type.
struct LibraryStores {
  Matrix out;
  std::optional<Matrix> bias;  ///< The same for every row.
  std::optional<Matrix> residual;
  bool relu = false;
  /// A plain Group for the rest of the work, if there is any. After the Product's slots it has one more, the staging
  /// slot, through which it passes a bias to the library or takes sums from it.
  std::shared_ptr<const ir::Group> helper;
  bool helper_goes_first = false;
};

/// The domain, if no size of the Product's depends on a symbol, and none is 0 or too large for an int.
std::optional<std::array<int64_t, 3>> static_domain(const ir::Group& group);

/// Nothing unless the stores are just what a library's epilogue does. The helper, if any, converts the bias.
std::optional<LibraryStores> fused_stores(const ir::Group& group);

/// The library writes bare sums to the staging slot, and the helper does all the stores.
LibraryStores staged_stores(const ir::Group& group, DType sums, const std::array<int64_t, 3>& strides);

}  // namespace stoker::cuda
