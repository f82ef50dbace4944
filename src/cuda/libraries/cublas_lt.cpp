// cuBLASLt is column-major, so it is asked for the transposed product: its A is the Product's b, and its B is a.
#include "cuda/libraries/cublas_lt.h"

#include <bit>
#include <map>
#include <numeric>

#include "cuda/libraries/cublas_lt_api.h"

namespace stoker::cuda {
namespace {

constexpr uint64_t kWorkspaceLimit = 32 << 20;
constexpr int kMostAlgorithms = 8;

struct Api {
  static std::string describe(int status) { return fmt::format("cuBLASLt status {}", status); }

  os::SharedLibrary library;
  STOKER_CUBLAS_LT_FUNCTIONS(STOKER_ENTRY)
};

const Api& api() {
  static const Api functions{open_optional_library(versions_for_driver("libcublasLt.so"))};
  return functions;
}

template <class Attribute, class Value>
void set(const Entry<void*, Attribute, const void*, size_t>& setter, const Handle& object, Attribute attribute,
         Value value) {
  setter(object.get(), attribute, &value, sizeof value);
}

lt::Type type_of(DType dtype) {
  static const std::map<DType, lt::Type> types{{DType::f32, lt::kF32},   {DType::f16, lt::kF16},
                                               {DType::bf16, lt::kBf16}, {DType::i8, lt::kI8},
                                               {DType::i32, lt::kI32},   {DType::f8e4m3, lt::kF8e4m3}};
  return types.at(dtype);
}

/// A batch of matrices that are each `lines` runs of `length` adjacent elements.
struct Layout {
  Matrix matrix;
  int64_t length = 0;
  int64_t lines = 0;
  int64_t pitch = 0;
  bool rows_are_lines = true;

  uint32_t alignment() const {
    const int64_t elements = std::gcd(std::gcd(matrix.offset, pitch), matrix.strides[0]);
    return std::gcd(elements * size_of(matrix.dtype), ir::kBufferAlignment);
  }
};

std::optional<Layout> layout_of(const Matrix& matrix, int64_t rows, int64_t columns) {
  const auto [batch_stride, row_stride, column_stride] = matrix.strides;
  Layout layout{matrix, columns, rows, row_stride};
  if (column_stride != 1 && columns != 1) {
    if (row_stride != 1 && rows != 1) return std::nullopt;
    layout = {matrix, rows, columns, column_stride, false};
  }
  if (layout.lines == 1) layout.pitch = layout.length;
  if (layout.pitch < layout.length || layout.pitch > INT32_MAX || batch_stride < 0) return std::nullopt;
  return layout;
}

/// The view as [batch, row, k], if each row is one step from the last: so with a window, only for a 1x1 convolution.
std::optional<Matrix> matrix_of(const ir::Group& group, const ir::View& view, const ir::Window& window = {}) {
  const auto value = [](const ir::Expr& size) { return *size.integer(); };
  const int64_t k_stride = value(view.strides.back());
  Matrix matrix{view.slot,
                group.slots[view.slot].dtype,
                value(view.offset),
                {value(view.strides[0]), value(view.strides[1]), k_stride}};
  if (window.empty()) return matrix;
  if (window != ir::Window(window.size())) return std::nullopt;
  matrix.strides[0] = value(group.as<ir::Product>()->b.shape.back()) * k_stride;
  int64_t rows = 1;
  for (int axis = static_cast<int>(window.size()); axis >= 0; rows *= value(view.shape[axis--])) {
    if (rows == 1) matrix.strides[1] = value(view.strides[axis]);
    if (!view.shape[axis].is(1) && !view.strides[axis].is(rows * matrix.strides[1])) return std::nullopt;
  }
  return matrix;
}

struct Gemm {
  int32_t batches = 0;
  bool tf32 = false;
  Layout a, b, residual, out;
  LibraryStores stores;
};

std::optional<Gemm> gemm_of(const ir::Group& group) {
  const ir::Product& product = *group.as<ir::Product>();
  const auto domain = static_domain(group);
  const DType dtype = group.slots[product.a.slot].dtype;
  if (!domain || dtype == DType::f64 || dtype == DType::u8) return std::nullopt;
  const auto [batches, rows, columns] = *domain;
  const int64_t depth = *product.b.shape.back().integer();
  const auto pixels = matrix_of(group, product.a, product.window);
  const auto a = pixels ? layout_of(*pixels, rows, depth) : std::nullopt;
  const auto b = layout_of(*matrix_of(group, product.b), columns, depth);
  if (!a || !b) return std::nullopt;

  const DType sums = dtype == DType::i8 ? DType::i32 : DType::f32;
  const auto with = [&, batches = batches, rows = rows, columns = columns](const LibraryStores& stores) {
    const auto out = layout_of(stores.out, rows, columns);
    const auto residual = layout_of(stores.residual.value_or(stores.out), rows, columns);
    const bool fits = out && residual && (stores.out.dtype == dtype || stores.out.dtype == sums) &&
                      (!stores.bias || stores.bias->strides[0] == 0);
    if (!fits) return std::optional<Gemm>();
    return std::optional(
        Gemm{static_cast<int32_t>(batches), product.tf32 && dtype == DType::f32, *a, *b, *residual, *out, stores});
  };
  const auto fused = size_of(dtype) > 1 ? fused_stores(group) : std::nullopt;
  if (auto gemm = fused ? with(*fused) : std::nullopt) return gemm;
  // The sums stay wide, since the stores may scale down what would overflow a narrow type.
  const int64_t pitch = (columns + 3) / 4 * 4;
  return with(staged_stores(group, sums, {rows * pitch, pitch, 1}));
}

class GemmKernel final : public plan::Kernel {
 public:
  GemmKernel(std::shared_ptr<LazyHandle> handle, const Gemm& gemm, int rank)
      : handle_(std::move(handle)),
        context_(handle_->context()),
        gemm_(gemm),
        a_(describe(gemm.a)),
        b_(describe(gemm.b)),
        residual_(describe(gemm.residual)),
        out_(describe(gemm.out)),
        choice_(suggestion(rank)) {}

  size_t workspace_bytes() const override { return choice_.workspace_bytes; }

  void run(const plan::Arguments& arguments) const override {
    const LibraryScope scope(context_);
    const auto at = [&](const Layout& layout) { return address_of(layout.matrix, arguments); };
    const LibraryStores& stores = gemm_.stores;
    // The bias's address is part of the operation, and differs between contexts.
    const Handle matmul = operation(stores.bias ? address_of(*stores.bias, arguments) : nullptr);
    const uint32_t alpha = is_integral() ? 1 : std::bit_cast<uint32_t>(1.0F);
    const uint32_t beta = stores.residual ? alpha : 0;
    api().cublasLtMatmul(handle_->get(), matmul.get(), &alpha, at(gemm_.b), b_.get(), at(gemm_.a), a_.get(), &beta,
                         at(gemm_.residual), residual_.get(), at(gemm_.out), out_.get(), &choice_.algorithm,
                         arguments.workspace, choice_.workspace_bytes, arguments.stream);
  }

 private:
  bool is_integral() const { return gemm_.out.matrix.dtype == DType::i32; }

  Handle describe(const Layout& layout) const {
    Handle described = context_.own(api().cublasLtMatrixLayoutDestroy, api().cublasLtMatrixLayoutCreate,
                                    type_of(layout.matrix.dtype), layout.length, layout.lines, layout.pitch);
    if (gemm_.batches > 1) {
      set(api().cublasLtMatrixLayoutSetAttribute, described, lt::kBatchCount, gemm_.batches);
      set(api().cublasLtMatrixLayoutSetAttribute, described, lt::kBatchStride, layout.matrix.strides[0]);
    }
    return described;
  }

  Handle operation(const void* bias) const {
    const auto& setter = api().cublasLtMatmulDescSetAttribute;
    const lt::Compute compute = is_integral() ? lt::kComputeI32 : gemm_.tf32 ? lt::kComputeTf32 : lt::kComputeF32;
    Handle matmul = context_.own(api().cublasLtMatmulDescDestroy, api().cublasLtMatmulDescCreate, compute,
                                 is_integral() ? lt::kI32 : lt::kF32);
    set(setter, matmul, lt::kOperationA, gemm_.b.rows_are_lines ? lt::kTransposed : lt::kPlain);
    set(setter, matmul, lt::kOperationB, gemm_.a.rows_are_lines ? lt::kPlain : lt::kTransposed);
    const int epilogue = (gemm_.stores.relu ? lt::kRelu : 0) | (gemm_.stores.bias ? lt::kBias : 0);
    set(setter, matmul, lt::kEpilogue, epilogue != 0 ? epilogue : lt::kNoEpilogue);
    if (gemm_.stores.bias) set(setter, matmul, lt::kBiasAddress, bias);
    return matmul;
  }

  lt::Suggestion suggestion(int rank) const {
    const Context::Scope scope(context_);
    const auto& setter = api().cublasLtMatmulPreferenceSetAttribute;
    const Handle preference = context_.own(api().cublasLtMatmulPreferenceDestroy, api().cublasLtMatmulPreferenceCreate);
    set(setter, preference, lt::kMostWorkspaceBytes, kWorkspaceLimit);
    set(setter, preference, lt::kReductions, lt::kReduceInComputeType);
    set(setter, preference, lt::kAlignmentA, gemm_.b.alignment());
    set(setter, preference, lt::kAlignmentB, gemm_.a.alignment());
    set(setter, preference, lt::kAlignmentC, gemm_.residual.alignment());
    set(setter, preference, lt::kAlignmentD, gemm_.out.alignment());
    // The heuristic reads only the alignment of the bias's address.
    const Handle matmul = operation(std::bit_cast<const void*>(uintptr_t{ir::kBufferAlignment}));
    std::array<lt::Suggestion, kMostAlgorithms> suggestions{};
    int count = 0;
    const int status = api().cublasLtMatmulAlgoGetHeuristic.status(handle_->get(), matmul.get(), b_.get(), a_.get(),
                                                                   residual_.get(), out_.get(), preference.get(),
                                                                   kMostAlgorithms, suggestions.data(), &count);
    STOKER_CHECK(status == 0 || status == lt::kNotSupported, "cublasLtMatmulAlgoGetHeuristic failed: {}",
                 Api::describe(status));
    if (status != 0 || rank >= count || suggestions[rank].status != 0)
      throw plan::Declined(fmt::format("cuBLASLt has {} algorithms for this product", count));
    return suggestions[rank];
  }

  std::shared_ptr<LazyHandle> handle_;
  Context context_;
  Gemm gemm_;
  Handle a_, b_, residual_, out_;
  lt::Suggestion choice_;
};

Handle create_handle(Context context) { return context.own(api().cublasLtDestroy, api().cublasLtCreate); }

}  // namespace

CublasLt::CublasLt(std::optional<Context> context) : handle_(std::make_shared<LazyHandle>(context, create_handle)) {}

std::vector<LibraryCall> CublasLt::calls(const Problem& problem) const {
  const std::optional<Gemm> gemm = gemm_of(problem.group);
  if (!gemm) return {};
  std::vector<LibraryCall> calls;
  for (int rank = 0; rank < (problem.request.effort < 4 ? 3 : kMostAlgorithms); ++rank)
    calls.push_back({fmt::format("cublaslt_{}", rank), gemm->stores, handle_, [handle = handle_, gemm = *gemm, rank] {
                       return std::make_unique<GemmKernel>(handle, gemm, rank);
                     }});
  return calls;
}

}  // namespace stoker::cuda
