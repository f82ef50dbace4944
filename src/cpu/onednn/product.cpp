#include <algorithm>
#include <filesystem>
#include <optional>

#include "base/error.h"
#include "base/os.h"
#include "cpu/interpreter/routine.h"
#include "cpu/onednn/module.h"
#include "cpu/sized_view.h"
#include "cpu/tactics.h"
#include "plan/arena.h"

namespace stoker::cpu {
namespace {

constexpr int64_t kLargestVaryingScratch = int64_t{1} << 29;  // elements

/// The module lies beside the library, or in the lib folder next to a program that has Stoker linked in.
onednn::Factory open_module() {
  const std::filesystem::path folder = os::own_folder();
  const std::filesystem::path beside = folder / onednn::kModuleName;
  const os::SharedLibrary module(exists(beside) ? beside : folder / ".." / "lib" / onednn::kModuleName);
  void* factory = module.symbol(onednn::kFactoryName);
  STOKER_CHECK(factory, "{} is not Stoker's: it has no {}", onednn::kModuleName, onednn::kFactoryName);
  return reinterpret_cast<onednn::Factory>(factory);
}

onednn::Factory factory() {
  static const onednn::Factory opened = open_module();
  return opened;
}

ir::View row_major(int slot, const ir::Shape& shape) {
  ir::View view{.slot = slot, .shape = shape};
  for (size_t axis = 0; axis < shape.size(); ++axis)
    view.strides.push_back(ir::product(std::span(shape).subspan(axis + 1)));
  return view;
}

/// Swaps the last two axes.
ir::View transposed(ir::View view) {
  std::iter_swap(view.shape.rbegin(), view.shape.rbegin() + 1);
  std::iter_swap(view.strides.rbegin(), view.strides.rbegin() + 1);
  return view;
}

/// The view with row-major strides, if they differ from its own only on axes of one element.
std::optional<ir::View> as_row_major(const ir::View& view) {
  ir::View dense = row_major(view.slot, view.shape);
  dense.offset = view.offset;
  for (size_t axis = 0; axis < view.shape.size(); ++axis)
    if (!view.shape[axis].is(1) && view.strides[axis] != dense.strides[axis]) return std::nullopt;
  return dense;
}

class ProductKernel : public plan::Kernel {
 public:
  explicit ProductKernel(const ir::Group& group)
      : product_(*group.as<ir::Product>()),
        group_{.slots = group.slots},
        constant_b_(group.slots[product_.b.slot].constant),
        multiplier_(factory()()) {
    // oneDNN broadcasts a batch of one matrix.
    const bool shared_b = !is_convolution() && product_.b.strides[0].is(0);
    a_ = readable(product_.a);
    b_ = product_.b;
    if (shared_b) b_.shape[0] = 1;
    b_ = readable(b_);
    result_ = add_scratch(is_convolution() ? convolved_shape(group) : group.domain);
    epilogue_ = compile_routine(epilogue_of(group));
    if (std::ranges::none_of(group_.slots, [](const ir::Slot& slot) { return slot.count.has(ir::Op::symbol); }))
      if (const auto problem = problem_at({})) multiplier_->prepare(*problem);
  }

  size_t workspace_bytes() const override { return workspace_bytes_; }

  void run(const plan::Arguments& given) const override {
    std::vector<void*> slots(given.slots.begin(), given.slots.end());
    std::vector<std::vector<float>> unbounded;
    for (const std::optional<size_t>& offset : scratch_offsets_) {
      if (!offset) unbounded.emplace_back(ir::evaluate(group_.slots[slots.size()].count, given.symbols));
      slots.push_back(offset ? static_cast<std::byte*>(given.workspace) + *offset
                             : static_cast<void*>(unbounded.back().data()));
    }
    const plan::Arguments arguments{slots, given.symbols};
    const auto first = [&](const ir::View& view) {
      return static_cast<float*>(SizedView(group_, view, arguments).first);
    };

    for (const Routine& copy : copies_) run_routine(copy, slots, given.symbols);
    if (const auto problem = problem_at(given.symbols))
      multiplier_->run(*problem, first(a_), first(b_), first(product_.b), first(result_));
    else
      std::fill_n(first(result_), ir::evaluate(group_.slots[result_.slot].count, given.symbols), 0.0F);
    run_routine(epilogue_, slots, given.symbols);
  }

 private:
  bool is_convolution() const { return !product_.window.empty(); }

  /// A new f32 slot. It lies in the workspace, unless nothing bounds its size: then each run allocates it.
  ir::View add_scratch(const ir::Shape& shape) {
    const ir::Expr count = ir::product(shape);
    const bool bounded = count.integer() || count.bounds().high < kLargestVaryingScratch;
    scratch_offsets_.push_back(bounded ? std::optional(workspace_bytes_) : std::nullopt);
    if (bounded) workspace_bytes_ += plan::aligned(plan::most_bytes({.dtype = DType::f32, .count = count}));
    group_.slots.push_back({.dtype = DType::f32, .count = count});
    return row_major(static_cast<int>(group_.slots.size()) - 1, shape);
  }

  /// The operand itself if oneDNN can read it where it lies, or else a dense f32 copy.
  ir::View readable(const ir::View& view) {
    if (group_.slots[view.slot].dtype == DType::f32) {
      if (const auto dense = as_row_major(view)) return *dense;
      if (const auto dense = as_row_major(transposed(view)); dense && !is_convolution()) return transposed(*dense);
    }
    const ir::View copy = add_scratch(view.shape);
    const ir::Index at = ir::indices_of(view.shape);
    copies_.push_back(
        compile_routine({.slots = group_.slots,
                         .domain = view.shape,
                         .stores = {{copy.slot, copy.offset_of(at), cast(group_.at(view, at), DType::f32)}}}));
    return copy;
  }

  ir::Shape convolved_shape(const ir::Group& group) const {
    ir::Shape shape{product_.a.shape[0]};
    for (const ir::WindowAxis& axis : product_.window)
      shape.push_back(axis.output_extent(product_.a.shape[shape.size()]));
    shape.push_back(group.domain[0] * group.domain[2]);
    return shape;
  }

  /// The stores, walking the result in the order that it lies in: a convolution's has its groups inside its pixels.
  ir::Group epilogue_of(const ir::Group& group) const {
    ir::Group epilogue{.slots = group_.slots, .domain = group.domain};
    if (is_convolution()) std::swap(epilogue.domain[0], epilogue.domain[1]);
    ir::Index at = ir::indices_of(epilogue.domain);
    const ir::Expr sum = ir::load(result_.slot, DType::f32, {ir::flatten(at, epilogue.domain)});
    if (is_convolution()) std::swap(at[0], at[1]);
    for (const ir::Store& store : group.stores)
      epilogue.stores.push_back({store.slot, ir::substitute(store.offset, at),
                                 ir::replace(ir::substitute(store.value, at), ir::accumulator(), sum)});
    return epilogue;
  }

  /// Nothing if there is nothing to sum.
  std::optional<onednn::Problem> problem_at(std::span<const int64_t> symbols) const {
    const auto layout = [&](const ir::View& view) {
      return onednn::Layout{plan::evaluate_all(view.shape, symbols), plan::evaluate_all(view.strides, symbols)};
    };
    onednn::Problem problem{.a = layout(a_), .b = layout(b_), .result = layout(result_), .constant_b = constant_b_};
    for (const onednn::Layout* operand : {&problem.a, &problem.b, &problem.result})
      if (element_count(operand->shape) == 0) return std::nullopt;
    for (const ir::WindowAxis& axis : product_.window) {
      problem.strides.push_back(axis.stride);
      problem.dilations.push_back(axis.dilation);
      problem.before.push_back(ir::evaluate(axis.before, symbols));
      problem.after.push_back(ir::evaluate(axis.after, symbols));
    }
    return problem;
  }

  const ir::Product& product_;
  ir::Group group_;  ///< Just slots: the Group's own, and then the scratch.
  bool constant_b_;
  std::unique_ptr<onednn::Multiplier> multiplier_;
  ir::View a_, b_, result_;
  std::vector<std::optional<size_t>> scratch_offsets_;
  size_t workspace_bytes_ = 0;
  std::vector<Routine> copies_;
  Routine epilogue_;
};

}  // namespace

bool suits_onednn(const ir::Group& group) {
  const auto* product = group.as<ir::Product>();
  if (!product || product->packing || group.slots[product->a.slot].dtype == DType::f64) return false;
  const auto crops = [](const ir::WindowAxis& axis) {
    return axis.before.bounds().low < 0 || axis.after.bounds().low < 0;
  };
  if (product->window.empty()) return true;
  return product->window.size() <= 3 && std::ranges::none_of(product->window, crops) &&
         product->a.shape.back() == product->b.shape.front() * product->b.shape.back();
}

void require_onednn() { factory(); }

std::unique_ptr<plan::Kernel> load_onednn_product(const ir::Group& group) {
  return std::make_unique<ProductKernel>(group);
}

}  // namespace stoker::cpu
