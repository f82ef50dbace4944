// A matrix product or a convolution, a tile at a time. b is packed into panels of a few vectors' width; a is read where
// it lies; and the epilogue takes each tile of sums while the cache still holds it.
#include <algorithm>
#include <array>

#include "cpu/products/matrices.h"
#include "cpu/products/packed_weights.h"
#include "cpu/products/tile_routine.h"
#include "cpu/products/tiling.h"
#include "cpu/products/windows.h"
#include "cpu/tactics.h"
#include "plan/sizes.h"

namespace stoker::cpu {
namespace {

/// The most terms of a panel that are multiplied at once. They and the next ones fit the second-level cache.
constexpr int64_t kMostTerms = 768;
/// Weights of this many elements stay in that cache from tile to tile.
constexpr int64_t kCachedWeights = 1 << 16;
/// Enough sums to hide a task's start, and few enough for what is fetched for their epilogue to stay in the cache.
constexpr int64_t kSumsOfATask = 1 << 14;
constexpr int64_t kMostBytesOfWindows = 1 << 18;
/// Up to this many rows, packing a weight takes longer than using it.
constexpr int64_t kFewRows = 2;

class ProductKernel : public plan::Kernel {
 public:
  ProductKernel(const ir::Group& group, const std::shared_ptr<PackedWeights>& store)
      : product_(*group.as<ir::Product>()),
        matrices_(group),
        a_(group, product_.a, workspace_bytes_),
        pack_(TileRoutine::filling(group, matrices_.b, matrices_.weight)),
        epilogue_(TileRoutine::draining(group, matrices_.sums, matrices_.stores)),
        traffic_(group, matrices_.sums, matrices_.stores) {
    if (matrices_.constant_layout) kept_.emplace(store, std::to_string(multiplier_.lanes) + *matrices_.constant_layout);
    if (product_.window.empty() && group.domain[1].bounds().low <= kFewRows) body_ = load_interpreted(group);
  }

  size_t workspace_bytes() const override { return workspace_bytes_; }

  void run(const plan::Arguments& arguments) const override {
    const Extents sums = plan::evaluate_all(matrices_.sums, arguments.symbols);
    if (element_count(sums) == 0) return;
    const int64_t rows = sums[1], columns = sums[2], terms = ir::evaluate(matrices_.b[1], arguments.symbols);
    Run run{arguments, Tiling(multiplier_, sums[0], rows, columns), terms, terms * multiplier_.padded(columns)};
    run.packed = kept_weights(run);
    if (!run.packed && body_ && rows <= kFewRows) return body_->run(arguments);

    const FloatOperand::Sized a = a_.fetch(arguments);
    const Windows windows(product_.window, a, arguments.symbols,
                          matrices_.depthwise ? columns : ir::evaluate(product_.depth(), arguments.symbols),
                          /*joinable=*/!matrices_.depthwise);
    const double cost = static_cast<double>(terms) / (matrices_.depthwise ? 1 : 2) + epilogue_.cost();
    const double operations = cost * static_cast<double>(element_count(sums));
    const Tiling::Wishes wishes = wishes_for(run, windows, rows, columns, tasks_for(operations));
    run.tiling.cut(wishes);
    run.traffic = traffic_.in(arguments);
    if (wishes.by_rows) run.traffic.push_back(windows.ahead(run.tiling.rows_of_a_task(), columns));
    share_tasks(run.tiling.tasks(), threads_for(operations),
                [&](int64_t task) { run_task(run, windows, run.tiling.task(task)); });
  }

 private:
  struct Run {
    plan::Arguments arguments;
    Tiling tiling;
    int64_t terms;
    int64_t packed_per_batch;
    const float* packed = nullptr;  ///< [batch][panel][term, column]; null if b is packed as it is used.
    std::vector<Traffic> traffic;
  };

  const float* kept_weights(const Run& run) const {
    if (!kept_) return nullptr;
    const int64_t batches = *matrices_.b[0].integer(), panels = run.tiling.panels();
    const int64_t count = batches * run.packed_per_batch;
    return kept_->find(run.arguments.slots[product_.b.slot], count, [&](float* packed) {
      share_tasks(batches * panels, threads_for(static_cast<double>(count)), [&](int64_t task) {
        const Range columns = run.tiling.columns_of(task % panels);
        float* const panel = packed + task / panels * run.packed_per_batch + columns.first * run.terms;
        pack_.run(run.arguments, {{task / panels}, {0, run.terms}, columns},
                  {panel, multiplier_.padded(columns.count)});
      });
    });
  }

  Tiling::Wishes wishes_for(const Run& run, const Windows& windows, int64_t rows, int64_t columns,
                            int64_t tasks) const {
    // A panel that comes from far should meet many rows, and one that has to be packed even more.
    Tiling::Wishes wishes{.fewest_rows = 24,
                          .most_rows = run.packed ? 204 : 768,
                          .most_columns = 64,
                          .tasks = tasks,
                          .by_rows = rows >= columns,
                          .batches_share_rows = !product_.window.empty()};
    if (run.packed && run.terms * columns <= kCachedWeights) {
      wishes.most_columns = std::min<int64_t>(columns, 512);
      wishes.most_rows = std::max(kSumsOfATask / std::max<int64_t>(wishes.most_columns, 64), wishes.fewest_rows);
    }
    wishes.most_rows = std::min(wishes.most_rows, kMostBytesOfWindows / windows.bytes_per_row());
    return wishes;
  }

  void run_task(const Run& run, const Windows& windows, const Tiling::Task& task) const {
    thread_local Scratch scratch;
    const int64_t pitch = multiplier_.padded(task.columns.count);
    float* const sums = scratch.take<float>(task.rows.count * pitch);
    const float* const* a = windows.gather(task.batch, task.rows);
    for (int64_t panel = task.panels.first; panel < task.panels.end() && run.terms != 0; ++panel) {
      const Range columns = run.tiling.columns_of(panel);
      multiply_panel(run, windows, task, columns,
                     {.rows = task.rows.count,
                      .a = a,
                      .a_pitch = windows.segments(),
                      .columns = columns.count,
                      .sums = sums + (columns.first - task.columns.first),
                      .sums_pitch = pitch});
    }
    if (run.terms == 0) std::fill_n(sums, task.rows.count * pitch, 0.0F);
    epilogue_.run(run.arguments, {{task.batch}, task.rows, task.columns}, {sums, pitch});
  }

  /// In blocks of whole segments, or of parts of one.
  void multiply_panel(const Run& run, const Windows& windows, const Tiling::Task& task, Range columns,
                      const Multiplication& whole) const {
    std::array<Stream, EpilogueTraffic::kMost + 1> streams;
    for (size_t k = 0; k < run.traffic.size(); ++k)
      streams[k] = run.traffic[k].part(task.batch, task.rows.first, columns);
    const int64_t length = matrices_.depthwise ? 1 : windows.length();
    const int64_t cuts = ceil_div(length, kMostTerms);
    const int64_t groups = ceil_div(windows.segments(), std::max<int64_t>(kMostTerms / length, 1));
    for (int64_t block = 0; block < groups * cuts; ++block) {
      const Range segments = part_of(windows.segments(), groups, block / cuts);
      const Range within = part_of(length, cuts, block % cuts);
      Multiplication m = whole;
      m.segments = segments.count;
      m.length = within.count;
      m.a += segments.first;
      m.a_offset = matrices_.depthwise ? columns.first : within.first;
      m.adds = block != 0;
      if (block + 1 == groups * cuts) m.streams = std::span(streams).first(run.traffic.size());
      find_weights(run, shares_b_ ? 0 : task.batch,
                   {segments.first * length + within.first, segments.count * within.count}, columns, m);
      (matrices_.depthwise ? multiplier_.depthwise : multiplier_.dense)(m);
    }
  }

  void find_weights(const Run& run, int64_t batch, Range terms, Range columns, Multiplication& m) const {
    const int64_t width = multiplier_.padded(columns.count);
    const int64_t count = terms.count * width;
    if (run.packed) {
      const float* matrix = run.packed + batch * run.packed_per_batch;
      const int64_t start = columns.first * run.terms + terms.first * width;
      const int64_t next = (start + count) % run.packed_per_batch;
      m.b = matrix + start;
      m.next_b = {matrix + next, static_cast<size_t>(std::min(count, run.packed_per_batch - next))};
      return;
    }
    thread_local Scratch scratch;
    float* const block = scratch.take<float>(count);
    if (width != columns.count) std::fill_n(block, count, 0.0F);  // subnormal litter would be slow
    pack_.run(run.arguments, {{batch}, terms, columns}, {block, width});
    m.b = block;
  }

  const ir::Product& product_;
  Multiplier multiplier_{usable_isa()};
  Matrices matrices_;
  bool shares_b_ = matrices_.b[0].is(1);
  size_t workspace_bytes_ = 0;
  FloatOperand a_;
  TileRoutine pack_;
  TileRoutine epilogue_;
  EpilogueTraffic traffic_;
  std::optional<KeptWeights> kept_;
  std::unique_ptr<plan::Kernel> body_;
};

}  // namespace

bool suits_tiled_product(const ir::Group& group) {
  const auto* product = group.as<ir::Product>();
  return product && group.slots[product->a.slot].dtype != DType::f64;
}

std::unique_ptr<plan::Kernel> load_tiled_product(const ir::Group& group, const std::shared_ptr<PackedWeights>& store) {
  return std::make_unique<ProductKernel>(group, store);
}

}  // namespace stoker::cpu
