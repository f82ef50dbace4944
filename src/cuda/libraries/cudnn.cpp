#include "cuda/libraries/cudnn.h"

#include <algorithm>
#include <limits>

#include "cuda/libraries/cudnn_api.h"
#include "cuda/runtime/graphs.h"
#include "plan/arena.h"

namespace stoker::cuda {
namespace {

struct Api {
  static std::string describe(int status) { return fmt::format("cuDNN status {}", status); }

  os::SharedLibrary library;
  STOKER_CUDNN_FUNCTIONS(STOKER_ENTRY)
};

const Api& api() {
  static const Api functions{open_cudnn()};
  return functions;
}

void check(int status, const char* doing) {
  if (status / 1000 * 1000 == dnn::kNotSupported)
    throw plan::Declined(fmt::format("cuDNN has no such kernel for this convolution: {}", Api::describe(status)));
  STOKER_CHECK(status == 0, "cannot {} a convolution: {}", doing, Api::describe(status));
}

/// Extents are in cuDNN's order: images or filters, channels, and then two or three spatial axes.
struct Convolution {
  Matrix input, filter;
  std::vector<int> input_extents, filter_extents, output_extents;
  std::vector<int> padding, strides, dilations;
  bool tensor_cores = false;

  void add_axis(const ir::WindowAxis& axis, const ir::Expr& extent) {
    const auto append = [](std::vector<int>& sizes, const ir::Expr& size) { sizes.push_back(*size.integer()); };
    append(input_extents, extent);
    append(filter_extents, axis.size);
    append(output_extents, axis.output_extent(extent));
    append(padding, axis.before);
    append(strides, axis.stride);
    append(dilations, axis.dilation);
  }
};

bool is_dense(const ir::View& view) {
  const ir::Index at = ir::indices_of(view.shape);
  return view.offset_of(at) == view.offset + ir::flatten(at, view.shape) &&
         ir::divisible(view.offset, ir::kBufferAlignment);
}

/// Whether cuDNN's ints hold the window, and every position that it reaches.
bool fits_ints(const ir::WindowAxis& axis, const ir::Expr& extent) {
  const auto fits = [](const ir::Expr& size) { return size.integer() >= 0 && size.integer() <= INT32_MAX; };
  return fits(axis.before) && fits(axis.stride) && fits(axis.dilation) && fits(extent + axis.before + axis.after);
}

std::optional<Convolution> convolution_of(const ir::Group& group) {
  const auto& [a, b, window, tf32, packing, keys] = *group.as<ir::Product>();
  const auto domain = static_domain(group);
  const DType dtype = group.slots[a.slot].dtype;
  if (!domain || window.empty() || window.size() > 3 || dtype == DType::f64 || size_of(dtype) == 1 || !is_dense(a) ||
      !is_dense(b) || a.shape.back() != b.shape.back())
    return std::nullopt;
  // cuDNN may spread groups over streams that belong to the handle. They then stay in one context's capture, and fail
  // the calls of all other contexts.
  if (!b.shape.front().is(1)) return std::nullopt;
  const auto value = [](const ir::Expr& size) { return static_cast<int>(*size.integer()); };
  const int filters = value(b.shape[1]);
  Convolution convolution{.input = {a.slot, dtype, *a.offset.integer()},
                          .filter = {b.slot, dtype, *b.offset.integer()},
                          .input_extents = {value(a.shape.front()), value(a.shape.back())},
                          .filter_extents = {filters, value(b.shape.back())},
                          .output_extents = {value(a.shape.front()), filters},
                          .tensor_cores = tf32 || dtype != DType::f32};
  if (window.size() == 1) convolution.add_axis({}, 1);
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const ir::Expr& extent = a.shape[1 + axis];
    ir::WindowAxis even = window[axis];
    even.after = even.before;
    if (!fits_ints(even, extent) || even.output_extent(extent) != window[axis].output_extent(extent))
      return std::nullopt;
    convolution.add_axis(even, extent);
  }
  return convolution;
}

/// Whether all that the stores touch is dense and channels-last, in a combination that cuDNN has a call for.
bool can_fuse(const LibraryStores& stores, const ir::Group& group, DType dtype) {
  const auto [groups, rows, columns] = *static_domain(group);
  const std::array<int64_t, 3> dense{0, rows == 1 ? 0 : columns, 1};
  const auto is_dense = [&](const Matrix& matrix) {
    return matrix.strides == dense && matrix.offset % ir::kBufferAlignment == 0;
  };
  if (stores.out.dtype != dtype || !is_dense(stores.out)) return false;
  if (!stores.bias) return !stores.residual && !stores.relu;
  return dtype != DType::bf16 && is_dense(stores.residual.value_or(stores.out));
}

class ConvolutionKernel final : public plan::Kernel {
 public:
  ConvolutionKernel(std::shared_ptr<LazyHandle> handle, const Convolution& sizes, LibraryStores stores,
                    dnn::Algorithm algorithm, const plan::Device::Allocator& allocate)
      : handle_(std::move(handle)),
        context_(handle_->context()),
        sizes_(sizes),
        stores_(std::move(stores)),
        algorithm_(algorithm),
        input_(describe_tensor(sizes.input_extents)),
        output_(describe_tensor(sizes.output_extents)),
        bias_(describe_bias()),
        filter_(describe_filter()),
        convolution_(describe_convolution()),
        activation_(describe_activation()),
        workspace_bytes_(workspace_needed()) {
    rehearse(allocate);
  }

  size_t workspace_bytes() const override { return workspace_bytes_; }

  void run(const plan::Arguments& arguments) const override {
    issue([&](const Matrix& matrix) { return address_of(matrix, arguments); }, arguments.workspace, arguments.stream);
  }

 private:
  void issue(const std::function<void*(const Matrix&)>& at, void* workspace, plan::Stream stream) const {
    const LibraryScope scope(context_);
    const std::lock_guard lock(handle_->in_use);
    api().cudnnSetStream(handle_->get(), stream);
    const float one = 1;
    const float residual_weight = stores_.residual ? 1 : 0;
    const auto convolve = [&](const auto& function, auto... results) {
      check(function.status(handle_->get(), &one, input_.get(), at(sizes_.input), filter_.get(), at(sizes_.filter),
                            convolution_.get(), algorithm_, workspace, workspace_bytes_, &residual_weight, results...,
                            output_.get(), at(stores_.out)),
            "run");
    };
    if (!stores_.bias) return convolve(api().cudnnConvolutionForward);
    convolve(api().cudnnConvolutionBiasActivationForward, output_.get(), at(stores_.residual.value_or(stores_.out)),
             bias_.get(), at(*stores_.bias), activation_.get());
  }

  size_t workspace_needed() const {
    const Context::Scope scope(context_);
    const std::lock_guard lock(handle_->in_use);
    api().cudnnSetStream(handle_->get(), nullptr);  // the last one may be gone, or in another thread's capture
    size_t bytes = 0;
    check(api().cudnnGetConvolutionForwardWorkspaceSize.status(handle_->get(), input_.get(), filter_.get(),
                                                               convolution_.get(), output_.get(), algorithm_, &bytes),
          "plan");
    return bytes;
  }

  /// cuDNN may refuse a convolution only when it is called, and an engine may be loaded where its tactics have never
  /// run. So the call is made once, into a graph that is thrown away.
  void rehearse(const plan::Device::Allocator& allocate) const {
    const auto bytes_of = [&](const std::vector<int>& extents) {
      return plan::aligned(element_count(Extents(extents.begin(), extents.end())) * size_of(sizes_.input.dtype));
    };
    const size_t read = std::max(bytes_of(sizes_.input_extents), bytes_of(sizes_.filter_extents));
    const size_t written = bytes_of(sizes_.output_extents);
    const plan::Memory memory = allocate(read + written + workspace_bytes_);
    auto* const first = static_cast<std::byte*>(memory.get());
    const auto at = [&](const Matrix& matrix) { return matrix.slot == stores_.out.slot ? first + read : first; };
    record_graph(context_, {[&](plan::Stream stream) { issue(at, first + read + written, stream); }});
  }

  int rank() const { return static_cast<int>(sizes_.input_extents.size()); }

  dnn::Type type() const {
    return sizes_.input.dtype == DType::f16 ? dnn::kF16 : sizes_.input.dtype == DType::bf16 ? dnn::kBf16 : dnn::kF32;
  }

  Handle describe_tensor(const std::vector<int>& extents) const {
    std::vector<int> strides(rank(), 1);
    int stride = extents[1];
    for (int axis = rank() - 1; axis > 1; stride *= extents[axis--]) strides[axis] = stride;
    strides[0] = stride;
    Handle tensor = context_.own(api().cudnnDestroyTensorDescriptor, api().cudnnCreateTensorDescriptor);
    api().cudnnSetTensorNdDescriptor(tensor.get(), type(), rank(), extents.data(), strides.data());
    return tensor;
  }

  Handle describe_bias() const {
    std::vector<int> extents(rank(), 1);
    extents[1] = sizes_.output_extents[1];
    return describe_tensor(extents);
  }

  Handle describe_filter() const {
    Handle filter = context_.own(api().cudnnDestroyFilterDescriptor, api().cudnnCreateFilterDescriptor);
    api().cudnnSetFilterNdDescriptor(filter.get(), type(), dnn::kChannelsLast, rank(), sizes_.filter_extents.data());
    return filter;
  }

  Handle describe_convolution() const {
    Handle convolution = context_.own(api().cudnnDestroyConvolutionDescriptor, api().cudnnCreateConvolutionDescriptor);
    api().cudnnSetConvolutionNdDescriptor(convolution.get(), rank() - 2, sizes_.padding.data(), sizes_.strides.data(),
                                          sizes_.dilations.data(), dnn::kCrossCorrelation, dnn::kF32);
    api().cudnnSetConvolutionMathType(convolution.get(),
                                      sizes_.tensor_cores ? dnn::kTensorCores : dnn::kPlainMultiplyAdds);
    return convolution;
  }

  Handle describe_activation() const {
    Handle activation = context_.own(api().cudnnDestroyActivationDescriptor, api().cudnnCreateActivationDescriptor);
    api().cudnnSetActivationDescriptor(activation.get(), stores_.relu ? dnn::kRelu : dnn::kIdentity, dnn::kDropNan,
                                       std::numeric_limits<double>::max());
    return activation;
  }

  std::shared_ptr<LazyHandle> handle_;
  Context context_;
  Convolution sizes_;
  LibraryStores stores_;
  dnn::Algorithm algorithm_;
  Handle input_, output_, bias_, filter_, convolution_, activation_;
  size_t workspace_bytes_;
};

Handle create_handle(Context context) { return context.own(api().cudnnDestroy, api().cudnnCreate); }

}  // namespace

os::SharedLibrary open_cudnn() {
  const os::SharedLibrary library = open_optional_library({"libcudnn.so.9"});
  // cuDNN opens what it needs on first use, and ends the process if it cannot. That is its own parts, of which this one
  // links the rest, and the cuBLASLt of the CUDA that it was built for.
  open_optional_library({os::folder_holding(library.symbol("cudnnCreate")) + "/libcudnn_cnn.so.9"});
  const auto cuda_version = reinterpret_cast<size_t (*)()>(library.symbol("cudnnGetCudartVersion"));
  open_optional_library({fmt::format("libcublasLt.so.{}", cuda_version() / 1000)});
  return library;
}

Cudnn::Cudnn(std::optional<Context> context, plan::Device::Allocator allocate)
    : handle_(std::make_shared<LazyHandle>(context, create_handle)), allocate_(std::move(allocate)) {}

std::vector<LibraryCall> Cudnn::calls(const Problem& problem) const {
  const ir::Group& group = problem.group;
  const std::optional<Convolution> convolution = convolution_of(group);
  if (!convolution) return {};
  std::vector<LibraryCall> calls;
  // FFT and Winograd algorithms are left out: they are less exact than the kernels that they would compete with.
  const auto offer = [&](const char* name, const LibraryStores& stores, dnn::Algorithm algorithm) {
    calls.push_back(
        {name, stores, handle_, [handle = handle_, allocate = allocate_, sizes = *convolution, stores, algorithm] {
           return std::make_unique<ConvolutionKernel>(handle, sizes, stores, algorithm, allocate);
         }});
  };
  const DType dtype = convolution->input.dtype;
  if (const auto fused = fused_stores(group); fused && can_fuse(*fused, group, dtype))
    offer("cudnn_fused", *fused, dnn::kPrecomputedImplicitGemm);

  // cuDNN's sums leave in the operands' type, which will do only where the results are that narrow too.
  const auto is_narrow = [&](const ir::Store& store) { return group.slots[store.slot].dtype == dtype; };
  if (dtype != DType::f32 && !std::ranges::all_of(group.stores, is_narrow)) return calls;
  const int64_t filters = convolution->output_extents[1];
  const LibraryStores staged = staged_stores(group, dtype, {filters, filters, 1});
  offer("cudnn_precomputed_gemm", staged, dnn::kPrecomputedImplicitGemm);
  if (problem.request.effort >= 4) offer("cudnn_implicit_gemm", staged, dnn::kImplicitGemm);
  return calls;
}

}  // namespace stoker::cuda
