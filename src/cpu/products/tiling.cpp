#include "cpu/products/tiling.h"

#include <algorithm>

namespace stoker::cpu {

Tiling::Tiling(const Multiplier& multiplier, int64_t batches, int64_t rows, int64_t columns)
    : batches_(batches),
      rows_(rows),
      columns_(columns),
      lanes_(multiplier.lanes),
      panels_(ceil_div(columns, multiplier.widest)) {}

void Tiling::cut(const Wishes& wishes) {
  by_rows_ = wishes.by_rows;
  batches_share_rows_ = wishes.batches_share_rows;
  column_parts_ = std::min(panels_, ceil_div(columns_, wishes.most_columns));
  row_parts_ = ceil_div(rows_, std::max<int64_t>(wishes.most_rows / kRowsAtOnce, 1) * kRowsAtOnce);
  const int64_t wanted = ceil_div(wishes.tasks, batches_);
  const auto cut_rows = [&] {
    row_parts_ = std::max(row_parts_, std::min(ceil_div(wanted, column_parts_), rows_ / wishes.fewest_rows));
  };
  if (by_rows_) cut_rows();
  column_parts_ = std::clamp(ceil_div(wanted, row_parts_), column_parts_, panels_);
  cut_rows();
}

Tiling::Task Tiling::task(int64_t number) const {
  const int64_t parts = row_parts_ * column_parts_;
  const int64_t part = batches_share_rows_ ? number / batches_ : number % parts;
  const Range panels = part_of(panels_, column_parts_, by_rows_ ? part % column_parts_ : part / row_parts_);
  const int64_t first_column = columns_of(panels.first).first;
  return {batches_share_rows_ ? number % batches_ : number / parts,
          part_of(rows_, row_parts_, by_rows_ ? part / column_parts_ : part % row_parts_, kRowsAtOnce),
          panels,
          {first_column, columns_of(panels.end() - 1).end() - first_column}};
}

}  // namespace stoker::cpu
