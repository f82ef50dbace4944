#pragma once

#include "cpu/products/multiply.h"
#include "cpu/tasks.h"

namespace stoker::cpu {

/// How one run of a product is cut into tasks, and its columns into panels.
class Tiling {
 public:
  struct Task {
    int64_t batch;
    Range rows;
    Range panels;
    Range columns;  ///< Those of the panels.
  };
  /// What a task should have.
  struct Wishes {
    int64_t fewest_rows;
    int64_t most_rows;
    int64_t most_columns;
    int64_t tasks;  ///< Of the whole run.
    bool by_rows;   ///< Whether neighbouring tasks, and so a thread's, have the same rows or the same columns.
    bool batches_share_rows = false;  ///< As groups share pixels: neighbouring tasks then differ in their batch.
  };

  Tiling(const Multiplier& multiplier, int64_t batches, int64_t rows, int64_t columns);

  int64_t panels() const { return panels_; }
  Range columns_of(int64_t panel) const { return part_of(columns_, panels_, panel, lanes_); }

  void cut(const Wishes& wishes);
  int64_t tasks() const { return batches_ * row_parts_ * column_parts_; }
  Task task(int64_t number) const;
  int64_t rows_of_a_task() const { return ceil_div(rows_, row_parts_); }

 private:
  int64_t batches_, rows_, columns_, lanes_, panels_;
  int64_t row_parts_ = 1;
  int64_t column_parts_ = 1;
  bool by_rows_ = true;
  bool batches_share_rows_ = false;
};

}  // namespace stoker::cpu
