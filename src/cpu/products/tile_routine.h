#pragma once

#include "cpu/interpreter/routine.h"
#include "plan/device.h"

namespace stoker::cpu {

/// A thread's own floats, for a range of each of a domain's last two axes.
struct Tile {
  float* first = nullptr;
  int64_t row_pitch = 0;
  int64_t column_pitch = 1;
};

/// Takes tiles to or from a Group's tensors, through the interpreter: so they may have any type and any strides, and an
/// epilogue runs on sums that are still in the cache.
class TileRoutine {
 public:
  /// Fills a tile with the value at each of its positions.
  static TileRoutine filling(const ir::Group& group, const ir::Shape& domain, const ir::Expr& value);
  /// Runs stores that see the tile's element as the accumulator.
  static TileRoutine draining(const ir::Group& group, const ir::Shape& domain, std::vector<ir::Store> stores);

  /// The box has one position on all axes but the last two.
  void run(const plan::Arguments& arguments, std::initializer_list<Range> box, const Tile& tile) const;

  double cost() const { return routine_.cost; }

 private:
  Routine routine_;
};

}  // namespace stoker::cpu
