#include "cpu/interpreter/routine.h"

#include <algorithm>
#include <cstring>

namespace stoker::cpu {
namespace {

/// A part of the domain, as a sequence of strips.
class Walk {
 public:
  /// It has at least `fewest` strips, if it has that many positions.
  Walk(const Routine& routine, std::span<const Range> box, int64_t fewest) : routine_(routine) {
    levels_.reserve(routine.loops.size());
    for (const Routine::Loop& loop : routine.loops) levels_.push_back({loop.axis < 0 ? Range{} : box[loop.axis]});
    if (std::ranges::any_of(box, [](const Range& range) { return range.count <= 0; })) return;

    const int64_t length = levels_.back().range.count;
    const int64_t rows = count_strips() / length;
    constexpr int64_t kVector = 16;
    const int64_t even = ceil_div(length, std::max(ceil_div(length, kStripLanes), ceil_div(fewest, rows)));
    levels_.back().step = std::min(length, even < kVector ? even : ceil_div(even, kVector) * kVector);
    if (routine.has_rows)
      levels_.end()[-2].step = std::min(rows_in_a_strip(levels_.back().step), std::max<int64_t>(rows / fewest, 1));
    strips_ = count_strips();
  }

  int64_t strips() const { return strips_; }

  void run(const Frame& frame, Range strips) const {
    const int depth = static_cast<int>(levels_.size());
    const auto position = [&](int level) -> int64_t& { return frame.integer(routine_.loops[level].position); };
    int64_t rest = strips.first;
    for (int level = depth - 1; level >= 0; rest /= levels_[level--].steps())
      position(level) = levels_[level].range.first + rest % levels_[level].steps() * levels_[level].step;

    const auto range_at = [&](int level) {
      return Range{position(level), std::min(levels_[level].step, levels_[level].range.end() - position(level))};
    };
    int stale = 0;  // the outermost loop whose body must run again
    for (int64_t count = 0; count < strips.count; ++count) {
      const Strip strip{routine_.has_rows ? range_at(depth - 2) : Range{}, range_at(depth - 1)};
      for (; stale < depth; ++stale) run_block(routine_.loops[stale].body, frame, strip);
      while (--stale >= 0 && (position(stale) += levels_[stale].step) >= levels_[stale].range.end())
        position(stale) = levels_[stale].range.first;
    }
  }

 private:
  struct Level {
    Range range;
    int64_t step = 1;

    int64_t steps() const { return ceil_div(range.count, step); }
  };

  int64_t count_strips() const {
    int64_t count = 1;
    for (const Level& level : levels_) count *= level.steps();
    return count;
  }

  const Routine& routine_;
  std::vector<Level> levels_;
  int64_t strips_ = 0;
};

Frame frame_in(Scratch& scratch, const Routine& routine, std::span<void* const> slots,
               std::span<const int64_t> symbols) {
  const size_t words = routine.register_bytes / sizeof(std::byte*) + 1;
  std::byte** const memory = scratch.take<std::byte*>(words + routine.register_offsets.size());
  const Frame frame{reinterpret_cast<std::byte*>(memory), routine.register_offsets, memory + words, slots, symbols};
  std::ranges::transform(frame.offsets, frame.addresses, [&](size_t offset) { return frame.file + offset; });
  return frame;
}

/// The frame after the preamble. It lasts until the thread starts another.
Frame start(const Routine& routine, std::span<void* const> slots, std::span<const int64_t> symbols) {
  thread_local Scratch registers;
  const Frame frame = frame_in(registers, routine, slots, symbols);
  for (const Routine::Constant& constant : routine.constants)
    std::memcpy(frame.at<std::byte>(constant.position), &constant.bits, sizeof constant.bits);
  run_block(routine.preamble, frame, {});
  return frame;
}

}  // namespace

void run_routine(const Routine& routine, std::span<void* const> slots, std::span<const int64_t> symbols) {
  std::vector<Range> box;
  double operations = routine.cost;
  for (const ir::Expr& extent : routine.domain)
    operations *= static_cast<double>(box.emplace_back(Range{0, ir::evaluate(extent, symbols)}).count);
  const int threads = threads_for(operations);
  const Walk walk(routine, box, threads);
  if (walk.strips() == 0) return;

  const Frame started = start(routine, slots, symbols);
  const int64_t tasks = std::min<int64_t>(walk.strips(), tasks_for(operations));
  if (threads == 1 || tasks == 1) return walk.run(started, {0, walk.strips()});
  share_tasks(tasks, threads, [&](int64_t task) {
    thread_local Scratch registers;
    const Frame frame = frame_in(registers, routine, slots, symbols);
    std::copy_n(started.file, routine.register_bytes, frame.file);
    walk.run(frame, part_of(walk.strips(), tasks, task));
  });
}

void run_part(const Routine& routine, std::span<void* const> slots, std::span<const int64_t> symbols,
              std::span<const Range> box) {
  const Walk walk(routine, box, 1);
  if (walk.strips() != 0) walk.run(start(routine, slots, symbols), {0, walk.strips()});
}

}  // namespace stoker::cpu
