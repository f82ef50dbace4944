// Describes a Product to the kernel in kernels/hopper_product.
#include "cuda/tactics/hopper_product.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <numeric>
#include <optional>

#include "cuda/codegen/source.h"
#include "cuda/tactics/families.h"
#include "cuda/tactics/hopper_tilings.h"
#include "cuda/tactics/instantiation.h"
#include "ir/levels.h"

namespace stoker::cuda {
namespace {

using ir::Expr;
using kernels::Tiling;

/// The b of one panel should stay in L2 while the rows pass.
constexpr int64_t kPanelBytes = 12 << 20;
constexpr int kMostSlidingTaps = 7;
constexpr int kMostHalo = 64;
constexpr size_t kTilingsByEffort[] = {1, 2, 3, 5, 12, 40};

/// Whether an int holds the size, with room for a ragged tile.
bool countable(const Expr& size) { return size.bounds().high > 0 && size.bounds().high <= INT_MAX - 1024; }

/// Where an image's pixels overlap along the width, the same convolution with a wider window over pixels that do not.
/// Sliding taps then load each element once.
ir::Product without_overlap(const ir::Group& group) {
  ir::Product conv = *group.as<ir::Product>();
  if (conv.window.empty() || conv.window.back() != ir::WindowAxis{} || !conv.b.shape[0].is(1)) return conv;
  const size_t width = conv.window.size();
  const int64_t pitch = conv.a.strides[width].integer().value_or(0),
                channels = conv.a.shape.back().integer().value_or(0);
  if (pitch * size_of(group.slots[conv.a.slot].dtype) < 32 || pitch >= channels || channels % pitch != 0 ||
      channels / pitch > kMostSlidingTaps)
    return conv;
  const int64_t taps = conv.window.back().size = channels / pitch;
  conv.a.shape[width] = conv.a.shape[width] + (taps - 1);
  conv.b.shape[width + 1] = taps;
  conv.a.shape.back() = conv.b.shape.back() = conv.b.strides[width + 1] = pitch;
  return conv;
}

/// A Product's sizes by name. Spatial axes are innermost first, as TMA counts them.
class Operands {
 public:
  Operands(const ir::Group& group, const ir::Product& product)
      : group_(group),
        a_(product.a),
        b_(product.b),
        window_(product.window.rbegin(), product.window.rend()),
        dtype_(group.slots[a_.slot].dtype),
        tf32_(product.tf32) {}

  bool supported() const {
    const bool typed =
        dtype_ == DType::f16 || dtype_ == DType::bf16 || (dtype_ == DType::f32 && tf32_) || ir::is_level_type(dtype_);
    return typed && axes() <= 3 && addressable(a_) && addressable(b_) &&
           std::ranges::all_of(group_.domain, countable) && depth().bounds().low > 0 && (axes() == 0 || gatherable());
  }

  Workload workload(const Problem& problem) const {
    const auto typical = [&](const Expr& size) { return std::max<int64_t>(problem.typical(size), 1); };
    Workload work{.batches = typical(batches()),
                  .rows = typical(rows()),
                  .columns = typical(columns()),
                  .depth = typical(depth()),
                  .most_rows = rows().bounds().high,
                  .element_bytes = size_of(dtype_),
                  .width = epilogue_width(group_, 16),
                  .fixed_rows = rows().integer() && (axes() == 0 || outputs(0).integer()),
                  .fixed_depth = depth().integer().has_value(),
                  .fixed_weights = batches().integer() && depth().integer() && columns().integer(),
                  .whole_steps = grouped(),
                  .a_elements = std::min(typical(ir::product(a_.shape)), typical(group_.slots[a_.slot].count))};
    for (const ir::WindowAxis& axis : window_) work.taps *= axis.size;
    if (axes() > 0 && window_[0].stride == 1 && window_[0].size <= kMostSlidingTaps && halo(0) <= kMostHalo &&
        outputs(0).bounds().low > 0 && countable(rows({.taps = 2}))) {
      work.sliding_taps = window_[0].size;
      work.halo = halo(0);
      work.line = std::min(typical(outputs(0)), work.rows);
    }
    weigh_epilogue(work);
    return work;
  }

  KernelSpec kernel(const Tiling& tiling, const ir::Target& target) const {
    const Expr tiles = ir::ceil_div(rows(tiling), tiling.rows * tiling.sharers) * strips(tiling);
    // Blocks keep to their strips if the grid is a multiple of those.
    const int multiple = tiling.resident_steps != 0 ? *strips(tiling).integer() : tiling.cluster();
    const Expr blocks = tiles * tiling.cluster();
    return {
        .source = source(tiling),
        .grid = {tiling.persistent ? ir::minimum(blocks, target.multiprocessors / multiple * multiple) : blocks, 1, 1},
        .threads = tiling.threads(),
        .shared_bytes = tiling.shared_bytes(),
        .cluster = {tiling.cluster(), 1, 1},
        .tensor_maps = {axes() == 0 ? matrix_map(tiling) : image_map(tiling), b_map(tiling)},
        .hopper = true};
  }

 private:
  int axes() const { return static_cast<int>(window_.size()); }
  const Expr& batches() const { return group_.domain[0]; }
  const Expr& rows() const { return group_.domain[1]; }
  const Expr& columns() const { return group_.domain[2]; }
  const Expr& depth() const { return b_.shape.back(); }
  bool grouped() const { return axes() > 0 && !batches().is(1); }
  Expr across(const Tiling& tiling) const { return ir::ceil_div(columns(), tiling.columns); }
  Expr strips(const Tiling& tiling) const { return batches() * across(tiling); }

  int64_t halo(int axis) const { return (window_[axis].size - 1) * window_[axis].dilation; }
  Expr outputs(int axis) const { return window_[axis].output_extent(a_.shape[axes() - axis]); }
  /// Sliding taps count the positions where the window does not fit, too.
  int64_t dropped(int axis, const Tiling& tiling) const { return axis == 0 && tiling.taps > 1 ? halo(0) : 0; }
  Expr rows(const Tiling& tiling) const {
    if (axes() == 0) return rows();
    Expr count = a_.shape[0];
    for (int axis = 0; axis < axes(); ++axis) count = count * (outputs(axis) + dropped(axis, tiling));
    return count;
  }

  Expr loaded_rows(const Tiling& tiling) const { return tiling.pitch(rows(tiling)) + tiling.halo; }

  /// Of elements in 16 bytes, the unit of TMA's addresses.
  int unit() const { return 16 / size_of(dtype_); }
  static bool moves(const ir::View& view, size_t axis) { return !view.shape[axis].is(1) && !view.strides[axis].is(0); }
  /// TMA wants a valid stride even where it is never used.
  Expr stride(const ir::View& view, size_t axis) const { return moves(view, axis) ? view.strides[axis] : unit(); }

  bool addressable(const ir::View& view) const {
    for (size_t axis = 0; axis + 1 < view.shape.size(); ++axis) {
      const bool may_repeat = axis == 0 && (&view == &b_ || axes() == 0);
      const bool repeats = !moves(view, axis) && !view.shape[axis].is(1);
      if ((repeats && !may_repeat) || !ir::divisible(stride(view, axis), unit()) || stride(view, axis).bounds().low < 0)
        return false;
    }
    return view.strides.back().is(1) && ir::divisible(view.offset, unit());
  }

  /// Whether im2col can follow the window, and b's taps and batches lie on one grid of slices.
  bool gatherable() const {
    const int64_t limit = int64_t{1} << (16 / axes() - 1);
    for (int axis = 0; axis < axes(); ++axis) {
      const ir::WindowAxis& window = window_[axis];
      const auto before = window.before.integer(), after = window.after.integer();
      if (!before || !after || window.stride > 8 || a_.shape[1 + axis].bounds().low < 1) return false;
      if (std::max({std::abs(*before), std::abs(*after), std::abs(*after - halo(axis)), halo(axis)}) >= limit)
        return false;
    }
    return depth().integer() && std::ranges::all_of(b_.strides, [](const Expr& s) { return s.integer().has_value(); });
  }

  // b's batches and taps share one axis of its tensor map.
  Expr slice_stride() const {
    if (axes() == 0) return stride(b_, 0);
    int64_t common = 0;
    for (int axis = 0; axis < 2 + axes(); ++axis)
      if (axis != 1 && moves(b_, axis)) common = std::gcd(common, *b_.strides[axis].integer());
    return common != 0 ? common : unit();
  }
  Expr slices_along(int axis) const {
    return !moves(b_, axis) ? 0 : axes() == 0 ? 1 : b_.strides[axis] / slice_stride();
  }

  TensorMapSpec map_of(const ir::View& view, const Tiling& tiling) const {
    return {.slot = view.slot,
            .offset = view.offset,
            .extents = {view.shape.back()},
            .box = {tiling.depth_bytes / size_of(dtype_)},
            .swizzle_bytes = tiling.depth_bytes,
            .tf32 = dtype_ == DType::f32};
  }

  static void add_axis(TensorMapSpec& map, const Expr& extent, const Expr& stride,
                       const std::optional<Expr>& box = {}) {
    map.extents.push_back(extent);
    map.strides.push_back(stride);
    if (box) map.box.push_back(*box);
  }

  TensorMapSpec matrix_map(const Tiling& tiling) const {
    TensorMapSpec map = map_of(a_, tiling);
    add_axis(map, rows(), stride(a_, 1), loaded_rows(tiling));
    add_axis(map, moves(a_, 0) ? batches() : 1, stride(a_, 0), 1);
    return map;
  }

  TensorMapSpec image_map(const Tiling& tiling) const {
    TensorMapSpec map = map_of(a_, tiling);
    map.box.push_back(loaded_rows(tiling));
    map.steps = {1};
    for (int axis = 0; axis < axes(); ++axis) {
      add_axis(map, a_.shape[axes() - axis], stride(a_, axes() - axis));
      map.steps.push_back(window_[axis].stride);
      map.lower_corner.push_back(-*window_[axis].before.integer());
      map.upper_corner.push_back(*window_[axis].after.integer() - halo(axis) + dropped(axis, tiling));
    }
    add_axis(map, a_.shape[0], stride(a_, 0));
    map.steps.push_back(1);
    return map;
  }

  /// Column `width * vector + 2 * pair + element` goes to shared memory in the order [pair, vector, element].
  TensorMapSpec b_map(const Tiling& tiling) const {
    const int elements = std::min(tiling.width, 2), pairs = tiling.width / elements;
    Expr last_slice = (batches() - 1) * slices_along(0);
    for (int axis = 2; axis < 2 + axes(); ++axis) last_slice = last_slice + (b_.shape[axis] - 1) * slices_along(axis);

    TensorMapSpec map = map_of(b_, tiling);
    add_axis(map, elements, stride(b_, 1), elements);
    add_axis(map, columns() / tiling.width, stride(b_, 1) * tiling.width, tiling.columns / tiling.width);
    add_axis(map, pairs, stride(b_, 1) * 2, pairs / tiling.sharers);
    add_axis(map, last_slice + 1, slice_stride(), 1);
    return map;
  }

  Expr panel(const Tiling& tiling) const {
    // The groups of a convolution lie side by side in memory.
    if (tiling.resident_steps != 0 || grouped()) return strips(tiling);
    const auto tiles = across(tiling).integer();
    if (!tiles) return across(tiling);
    const int64_t column_elements = ir::product(std::span(b_.shape).subspan(2)).bounds().high;
    int64_t count = std::clamp<int64_t>(kPanelBytes / size_of(dtype_) / tiling.columns / column_elements, 1, *tiles);
    while (*tiles % count != 0) ++count;
    return count;
  }

  std::string print_geometry(const Tiling& tiling) const {
    const auto list = [](std::initializer_list<Expr> sizes) {
      std::string text;
      for (const Expr& size : sizes) text += print_int(size) + ", ";
      return text;
    };
    std::string spatial;
    for (int axis = 0; axis < axes(); ++axis) {
      const ir::WindowAxis& window = window_[axis];
      spatial += fmt::format(
          "{{{}}}, ", list({window.size, window.stride, window.dilation, window.before,
                            outputs(axis) + dropped(axis, tiling), outputs(axis), slices_along(1 + axes() - axis)}));
    }
    const Expr a_batch_stride = axes() > 0 ? depth() : moves(a_, 0) ? 1 : 0;
    return fmt::format(
        "{{{}{{{}}}}}",
        list({batches(), rows(tiling), columns(), depth(), panel(tiling), a_batch_stride, slices_along(0)}), spatial);
  }

  std::string source(const Tiling& t) const {
    return print_prelude(group_, 2) + print_epilogue(group_, t.width) +
           fmt::format(R"(
#include "cuda/kernels/hopper_product/geometry.cuh"
#include "cuda/kernels/hopper_product/tiling.h"

namespace stoker::kernels {{
using Element = {};
constexpr Tiling kTiling = {{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}}};
constexpr int kAxes = {};
constexpr bool kConstantB = {};
STOKER_DEVICE Geometry geometry_of(const Arguments& arguments) {{ return {}; }}
}}

#include "cuda/kernels/hopper_product/kernel.cuh"
)",
                       info(dtype_).name, t.rows, t.columns, t.depth_bytes, t.width, t.warpgroups, t.teams, t.stages,
                       t.persistent, t.exclusive, t.split, t.sharers, t.taps, t.halo, t.loaded_rows, t.resident_steps,
                       t.reads_b_once, axes(), group_.slots[b_.slot].constant, print_geometry(t));
  }

  void weigh_epilogue(Workload& work) const {
    constexpr uint64_t kRowAndColumn = 0b110;
    work.stored_bytes = 0;
    for (const ir::Store& store : group_.stores) {
      const int bytes = size_of(group_.slots[store.slot].dtype);
      work.stored_bytes += bytes;
      // A wider vector takes several stores, each of which would fill half of its sectors.
      work.width = std::min(work.width, 16 / bytes);
      const auto level = ir::as_quantised(store.value);
      ir::visit(level ? level->steps : store.value, [&](const Expr& part) {
        if (part.op() == ir::Op::load && (part.indices() & kRowAndColumn) == kRowAndColumn)
          work.loaded_bytes += size_of(part.element());
        if (!part.has(ir::Op::accumulator) || part.op() == ir::Op::accumulator) return;
        const bool transcendental = part.op() >= ir::Op::sqrt && part.op() <= ir::Op::gelu;
        work.epilogue_operations += transcendental ? 10 : 1;
      });
    }
  }

  const ir::Group& group_;
  ir::View a_, b_;
  ir::Window window_;
  DType dtype_;
  bool tf32_;
};

}  // namespace

Recipes hopper_product_recipes(const Problem& problem) {
  return hopper_product_recipes(problem, kTilingsByEffort[std::clamp(problem.request.effort, 0, 5)]);
}

Recipes hopper_product_recipes(const Problem& problem, size_t count) {
  if (problem.target.architecture != 90 || !problem.request.hopper || !problem.group.as<ir::Product>()) return {};
  const Operands operands(problem.group, without_overlap(problem.group));
  if (!operands.supported()) return {};

  Recipes recipes;
  for (const Tiling& tiling : choose_tilings(operands.workload(problem), problem.target, count)) {
    recipes.push_back({"hopper_" + to_string(tiling), [operands, tiling, target = problem.target] {
                         return std::vector{operands.kernel(tiling, target)};
                       }});
  }
  return recipes;
}

}  // namespace stoker::cuda
