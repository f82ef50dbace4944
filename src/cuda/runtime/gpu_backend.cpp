#include "cuda/runtime/gpu_backend.h"

#include <bit>

#include "cuda/runtime/compiler.h"
#include "cuda/runtime/graphs.h"

namespace stoker::cuda {
namespace {

constexpr int kLargestPortableCluster = 8;
constexpr int kFirstDriverToCaptureEarlyLaunch = 12030;

int cluster_size(const KernelSpec& spec) { return spec.cluster[0] * spec.cluster[1] * spec.cluster[2]; }

/// Drivers up to CUDA 13.1 set a bit that lets the hardware touch memory beyond the end of a small tensor.
void confine_small_tensor(ArgumentBlock& map, const TensorView& view, int driver_version) {
  uint64_t span = view.element_bytes;
  for (int axis = 0; axis < view.rank; ++axis) span += (view.extents[axis] - 1) * view.stride_bytes[axis];
  if (driver_version <= 13010 && span < 128 << 10) map.words[1] &= ~(uint64_t{1} << 21);
}

ArgumentBlock encode(const TensorView& view, int driver_version) {
  constexpr std::array kTypes{cu::kMapU8, cu::kMapU16, cu::kMapU32, cu::kMapU64};
  constexpr std::array kSwizzles{cu::kNoSwizzle, cu::kSwizzle32, cu::kSwizzle64, cu::kSwizzle128};
  const auto type = view.spec.tf32 ? cu::kMapTf32 : kTypes.at(std::countr_zero<unsigned>(view.element_bytes));
  const auto swizzle = kSwizzles.at(std::bit_width<unsigned>(view.spec.swizzle_bytes / 32));
  ArgumentBlock map;
  if (view.im2col()) {
    driver().cuTensorMapEncodeIm2col(&map, type, view.rank, view.base, view.extents.data(), &view.stride_bytes[1],
                                     view.spec.lower_corner.data(), view.spec.upper_corner.data(), view.box[0],
                                     view.box[1], view.steps.data(), cu::kNoInterleave, swizzle, cu::kNoPromotion,
                                     cu::kZeroFill);
  } else {
    driver().cuTensorMapEncodeTiled(&map, type, view.rank, view.base, view.extents.data(), &view.stride_bytes[1],
                                    view.box.data(), view.steps.data(), cu::kNoInterleave, swizzle, cu::kNoPromotion,
                                    cu::kZeroFill);
  }
  confine_small_tensor(map, view, driver_version);
  return map;
}

struct LoadedFunction {
  Context context;
  int driver_version = 0;
  bool early_launch = false;
  Handle module;
  void* function = nullptr;

  void operator()(const Launch& launch) const {
    const Context::Scope scope(context);
    const KernelSpec& spec = launch.spec;
    const auto [x, y, z] = std::bit_cast<std::array<unsigned, 3>>(spec.cluster);
    std::array<cu::LaunchAttribute, 2> attributes{};
    unsigned count = 0;
    // After anything but a kernel that releases its successor, the driver makes this an ordinary launch.
    if (early_launch) attributes[count++] = {cu::kEarlyLaunch, {1}};
    if (cluster_size(spec) > 1) attributes[count++] = {cu::kClusterExtents, {x, y, z}};
    const cu::LaunchConfig config{.grid = launch.grid,
                                  .block = {static_cast<unsigned>(spec.threads), 1, 1},
                                  .shared_bytes = static_cast<unsigned>(spec.shared_bytes),
                                  .stream = launch.arguments.stream,
                                  .attributes = attributes.data(),
                                  .attribute_count = count};
    auto packed = launch.pack([&](const TensorView& view) { return encode(view, driver_version); });
    launch_kernel(config, function, packed.data());
  }
};

class GpuBackend final : public Backend {
 public:
  GpuBackend(const ir::Target& target, std::optional<Gpu> gpu)
      : target_(target),
        gpu_(std::move(gpu)),
        from_ptx_(gpu_ && target.architecture < gpu_->target.architecture),
        compiler_(target, from_ptx_) {}

  void compile(const KernelSpec& spec, plan::Binaries& binaries) override {
    const Hash key = compiler_.key(spec);
    if (!binaries.find(key)) binaries.insert(key, compiler_.image(spec));
    // Loading takes time too, above all for PTX, so it is best done here, beside the other compiles.
    if (gpu_) load(spec, binaries);
  }

  Function load(const KernelSpec& spec, plan::Binaries& binaries) override {
    STOKER_CHECK(gpu_, "cannot load a kernel: the {} that it is for is not there", target_.name());
    const Hash key = compiler_.key(spec);
    // A function's limits are set once, so specs that differ in them do not share it.
    const Hash limits = combine(key, hash_of(fmt::format("{} {}", spec.shared_bytes, cluster_size(spec))));
    if (auto known = functions_.find(limits); known && binaries.find(key)) return *known;
    const LoadedFunction function = load_or_recompile(spec, key, binaries);
    functions_.insert(limits, function);
    return function;
  }

 private:
  LoadedFunction load_or_recompile(const KernelSpec& spec, const Hash& key, plan::Binaries& binaries) const {
    if (const auto stored = binaries.find(key)) {
      try {
        return load_image(spec, *stored);
      } catch (const Error&) {
        // An engine's image may come from a newer NVRTC than this driver can run.
        if (compiler_.image(spec).text() == stored->text()) throw;
      }
    }
    const Bytes image = compiler_.image(spec);
    binaries.insert(key, image);
    return load_image(spec, image);
  }

  LoadedFunction load_image(const KernelSpec& spec, const Bytes& image) const {
    const Context::Scope scope(gpu_->context);
    const std::string aligned(image.text());
    LoadedFunction loaded{
        .context = gpu_->context,
        .driver_version = gpu_->driver_version,
        .early_launch = target_.has_early_launch() && gpu_->driver_version >= kFirstDriverToCaptureEarlyLaunch,
        .module = gpu_->context.own(driver().cuModuleUnload, driver().cuModuleLoadData, aligned.c_str())};
    driver().cuModuleGetFunction(&loaded.function, loaded.module.get(), "stoker_kernel");
    if (spec.shared_bytes > 0)
      driver().cuFuncSetAttribute(loaded.function, cu::kMostDynamicSharedBytes, spec.shared_bytes);
    if (cluster_size(spec) > kLargestPortableCluster)
      driver().cuFuncSetAttribute(loaded.function, cu::kLargeClustersAllowed, 1);
    if (from_ptx_) {
      int version = 0;
      driver().cuFuncGetAttribute(&version, cu::kPtxVersion, loaded.function);
      STOKER_CHECK(version == target_.architecture, "a kernel was to be loaded from compute_{} PTX, but is compute_{}",
                   target_.architecture, version);
    }
    return loaded;
  }

  ir::Target target_;
  std::optional<Gpu> gpu_;
  bool from_ptx_;
  Compiler compiler_;
  plan::Memo<LoadedFunction> functions_;
};

}  // namespace

std::shared_ptr<Backend> gpu_backend(const ir::Target& target, std::optional<Gpu> gpu) {
  return std::make_shared<GpuBackend>(target, std::move(gpu));
}

}  // namespace stoker::cuda
