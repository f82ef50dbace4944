// A 3x3 convolution of stride 1 as 36 matrix products, whose rows are patches of 4x4 pixels.
#include <algorithm>
#include <cmath>

#include "cpu/products/matrices.h"
#include "cpu/products/packed_weights.h"
#include "cpu/products/tile_routine.h"
#include "cpu/products/tiling.h"
#include "cpu/products/windows.h"
#include "cpu/products/winograd_transforms.h"
#include "cpu/tactics.h"
#include "plan/sizes.h"

namespace stoker::cpu {
namespace {

using winograd::kOutputs;
using winograd::kPoints;
using winograd::Planes;

/// With fewer, reading four times the weights takes longer than the products that are saved.
constexpr int64_t kFewestPatches = 12;
constexpr int64_t kMostPatchesOfATask = 24;
constexpr int64_t kFewestChannels = 32;
constexpr int64_t kMostChannels = 2048;
constexpr int64_t kWidestVector = 16;

/// The rounding of a large input spreads over its whole patch, where a direct convolution keeps it to the pixels that
/// see that input. So the result stands only if it is finite, and no patch is far louder than the quietest.
struct Soundness {
  /// At this ratio, the error is about what TF32 would make of the quietest patch.
  static constexpr float kMostRatio = 1 << 14;

  float least_energy = INFINITY;  ///< But for patches of zeros.
  float most_energy = 0;
  bool finite = true;

  void note(float energy) { join({energy == 0 ? INFINITY : energy, energy}); }
  void join(const Soundness& other) {
    *this = {std::min(least_energy, other.least_energy), std::max(most_energy, other.most_energy),
             finite && other.finite};
  }
  bool holds() const { return finite && most_energy / kMostRatio <= least_energy; }
};

/// A cache line apart from a whole number of pages, so that the planes do not all fall into one set of the cache.
Planes planes_in(Scratch& scratch, int64_t planes, int64_t count) {
  return {scratch.take<float>(planes * (count + kWidestVector)), count + kWidestVector};
}

ir::Window window_of_patches(const ir::Product& conv) {
  ir::Window window = conv.window;
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const ir::Expr pixels = window[axis].output_extent(conv.a.shape[axis + 1]);
    window[axis] = {winograd::kInputs, kOutputs, 1, window[axis].before,
                    window[axis].after + ir::ceil_div(pixels, kOutputs) * kOutputs - pixels};
  }
  return window;
}

class WinogradKernel : public plan::Kernel {
 public:
  WinogradKernel(const ir::Group& group, const std::shared_ptr<PackedWeights>& store)
      : conv_(*group.as<ir::Product>()),
        direct_(load_tiled_product(group, store)),
        matrices_(group),
        channels_(*conv_.depth().integer()),
        columns_(*matrices_.sums[2].integer()),
        window_(window_of_patches(conv_)),
        a_(group, conv_.a, workspace_bytes_),
        pack_(TileRoutine::filling(group, matrices_.b, matrices_.weight)),
        epilogue_(TileRoutine::draining(group, matrices_.sums, matrices_.stores)),
        traffic_(group, matrices_.sums, matrices_.stores),
        kept_(store, "winograd " + std::to_string(multiplier_.lanes) + *matrices_.constant_layout) {}

  size_t workspace_bytes() const override { return std::max(workspace_bytes_, direct_->workspace_bytes()); }

  void run(const plan::Arguments& arguments) const override {
    if (!try_to_run(arguments)) direct_->run(arguments);
  }

 private:
  struct Run {
    plan::Arguments arguments;
    int64_t height, width;  ///< In pixels of the result.
    Tiling tiling;
    const float* packed;  ///< [panel][point][channel, column]
    std::vector<Traffic> traffic;
  };

  /// Pixels that follow each other in the result, and where they start in a task's lines of sums.
  struct Line {
    Range pixels;
    int64_t y, first_patch;
  };

  bool try_to_run(const plan::Arguments& arguments) const {
    const auto size = [&](const ir::Expr& extent) { return ir::evaluate(extent, arguments.symbols); };
    const int64_t height = size(conv_.window[0].output_extent(conv_.a.shape[1]));
    const int64_t width = size(conv_.window[1].output_extent(conv_.a.shape[2]));
    const int64_t patches = size(conv_.a.shape[0]) * ceil_div(height, kOutputs) * ceil_div(width, kOutputs);
    // Small images leave most of their patches empty.
    if (patches < kFewestPatches || std::min(height, width) < 3) return false;
    Run run{arguments, height, width, Tiling(multiplier_, 1, patches, columns_)};
    run.packed = kept_weights(run);
    if (!run.packed) return false;

    const int threads = threads_for(static_cast<double>(patches * kPoints * channels_ * columns_));
    // Tasks of other columns each transform the same inputs, so there are no more of them than threads need.
    run.tiling.cut({kFewestPatches, kMostPatchesOfATask, columns_, threads, true});
    if (const int64_t tasks = run.tiling.tasks(); tasks % threads != 0 && tasks < 4 * threads)
      run.tiling.cut({kFewestPatches, kMostPatchesOfATask, columns_, ceil_div(tasks, threads) * threads, true});
    run.traffic = traffic_.in(arguments);
    const FloatOperand::Sized a = a_.fetch(arguments);
    const Windows windows(window_, a, arguments.symbols, channels_, /*joinable=*/false);
    std::vector<Soundness> tasks(run.tiling.tasks());
    share_tasks(run.tiling.tasks(), threads,
                [&](int64_t task) { tasks[task] = run_task(run, windows, run.tiling.task(task), patches); });
    Soundness whole;
    for (const Soundness& task : tasks) whole.join(task);
    return whole.holds();
  }

  const float* kept_weights(const Run& run) const {
    const int64_t count = kPoints * channels_ * multiplier_.padded(columns_);
    return kept_.find(run.arguments.slots[conv_.b.slot], count, [&](float* packed) {
      share_tasks(run.tiling.panels(), threads_for(static_cast<double>(count)), [&](int64_t panel) {
        const Range columns = run.tiling.columns_of(panel);
        const int64_t width = multiplier_.padded(columns.count), plane = channels_ * width;
        std::vector<float> taps(9 * plane);
        pack_.run(run.arguments, {{}, {0, 9 * channels_}, columns}, {taps.data(), width});
        transforms_.weights({taps.data(), plane}, {packed + kPoints * channels_ * columns.first, plane}, plane);
      });
    });
  }

  static std::vector<Line> lines_of(const Run& run, Range patches) {
    const int64_t across = ceil_div(run.width, kOutputs), down = ceil_div(run.height, kOutputs);
    std::vector<Line> lines;
    for (int64_t patch = patches.first; patch < patches.end(); patch += across - patch % across) {
      const int64_t image = patch / across / down;
      const int64_t top = patch / across % down * kOutputs, left = patch % across * kOutputs;
      const int64_t count = std::min(run.width - left, (patches.end() - patch) * kOutputs);
      for (int64_t y = 0; y < kOutputs && top + y < run.height; ++y)
        lines.push_back({{(image * run.height + top + y) * run.width + left, count}, y, patch - patches.first});
    }
    return lines;
  }

  Soundness run_task(const Run& run, const Windows& windows, const Tiling::Task& task, int64_t all_patches) const {
    thread_local Scratch input_scratch, product_scratch, sum_scratch;
    const int64_t patches = task.rows.count;
    const int64_t following = std::min(patches, all_patches - task.rows.end());
    const float* const* pixels = windows.gather(0, {task.rows.first, patches + following});
    const Planes inputs = planes_in(input_scratch, kPoints, patches * channels_);
    const float* rows[kMostPatchesOfATask];
    Soundness soundness;
    for (int64_t patch = 0; patch < patches; ++patch) {
      rows[patch] = inputs.first + patch * channels_;
      float energy = 0;
      transforms_.inputs(pixels + patch * kPoints, {inputs.first + patch * channels_, inputs.pitch}, channels_, energy);
      soundness.note(energy);
    }

    const std::vector<Line> lines = lines_of(run, task.rows);
    const std::span all_weights(run.packed, kPoints * channels_ * multiplier_.padded(columns_));
    for (int64_t panel = task.panels.first; panel < task.panels.end(); ++panel) {
      const Range columns = run.tiling.columns_of(panel);
      const int64_t width = multiplier_.padded(columns.count), plane = channels_ * width;
      const Planes products = planes_in(product_scratch, kPoints, patches * width);
      for (int point = 0; point < kPoints; ++point) {
        fetch_for_epilogue(run, lines, columns, point);
        if (panel + 1 == task.panels.end())
          fetch_inputs({pixels + patches * kPoints, static_cast<size_t>(following * kPoints)}, point);
        const int64_t start = kPoints * channels_ * columns.first + point * plane;
        const std::span next = all_weights.subspan((start + plane) % all_weights.size());
        multiplier_.dense({.rows = patches,
                           .length = channels_,
                           .a = rows,
                           .a_offset = point * inputs.pitch,
                           .b = &all_weights[start],
                           .columns = width,
                           .sums = products[point],
                           .sums_pitch = width,
                           .next_b = next.first(std::min<size_t>(plane, next.size()))});
      }
      const Planes sums = planes_in(sum_scratch, kOutputs, patches * kOutputs * width);
      for (int64_t patch = 0; patch < patches; ++patch)
        transforms_.outputs({products.first + patch * width, products.pitch},
                            {sums.first + patch * kOutputs * width, sums.pitch}, width, soundness.finite);
      for (const Line& line : lines)
        epilogue_.run(run.arguments, {{}, line.pixels, columns},
                      {sums[line.y] + line.first_patch * kOutputs * width, width});
    }
    return soundness;
  }

  // These fetch an even share with each point's product: their steps are staggered so that no point gets a burst.

  static void fetch_for_epilogue(const Run& run, std::span<const Line> lines, Range columns, int point) {
    for (const Traffic& traffic : run.traffic) {
      const Stream stream = traffic.part(0, 0, columns);
      for (size_t line = 0; line < lines.size(); ++line)
        for (int64_t x = (point + line * kPoints / kOutputs) % kPoints; x < lines[line].pixels.count; x += kPoints)
          stream.fetch(lines[line].pixels.first + x);
    }
  }

  void fetch_inputs(std::span<const float* const> pixels, int point) const {
    // A patch's first two rows and columns were its neighbours' last.
    for (size_t k = point; k < pixels.size(); k += kPoints + 1)
      if (k % winograd::kInputs >= 2 && k % kPoints >= 2 * winograd::kInputs)
        Stream{reinterpret_cast<uintptr_t>(pixels[k]), 0, channels_ * int64_t{sizeof(float)}}.fetch(0);
  }

  const ir::Product& conv_;
  std::unique_ptr<plan::Kernel> direct_;
  Multiplier multiplier_{usable_isa()};
  winograd::Transforms transforms_{usable_isa()};
  Matrices matrices_;
  int64_t channels_, columns_;
  ir::Window window_;
  size_t workspace_bytes_ = 0;
  FloatOperand a_;
  TileRoutine pack_;
  TileRoutine epilogue_;
  EpilogueTraffic traffic_;
  KeptWeights kept_;
};

}  // namespace

bool suits_winograd(const ir::Group& group) {
  const auto* conv = group.as<ir::Product>();
  const auto fits = [](const ir::WindowAxis& axis) { return axis.size == 3 && axis.stride == 1 && axis.dilation == 1; };
  // Sums of levels are expected to be exact.
  return suits_tiled_product(group) && conv->window.size() == 2 && std::ranges::all_of(conv->window, fits) &&
         size_of(group.slots[conv->a.slot].dtype) > 1 && group.domain[0].is(1) &&
         conv->depth().bounds().within(kFewestChannels, kMostChannels) && divisible(conv->depth(), kWidestVector) &&
         group.domain[2].bounds().low >= kWidestVector && Matrices(group).constant_layout;
}

std::unique_ptr<plan::Kernel> load_winograd(const ir::Group& group, const std::shared_ptr<PackedWeights>& store) {
  return std::make_unique<WinogradKernel>(group, store);
}

}  // namespace stoker::cpu
