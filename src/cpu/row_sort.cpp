#include <algorithm>
#include <numeric>

#include "base/os.h"
#include "cpu/elements.h"
#include "cpu/sized_view.h"
#include "cpu/tactics.h"

namespace stoker::cpu {
namespace {

/// The positions of the best `count` values, best first.
template <class T>
std::vector<int64_t> best_positions(const std::vector<T>& values, int64_t count, bool descending) {
  const auto greater = [](T a, T b) { return a > b || (scalar::is_nan(a) && !scalar::is_nan(b)); };
  const auto better = [&](int64_t a, int64_t b) {
    if (greater(values[a], values[b])) return descending;
    return greater(values[b], values[a]) ? !descending : a < b;
  };
  std::vector<int64_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  const auto last = order.begin() + std::min(count, std::ssize(order));
  std::partial_sort(order.begin(), last, order.end(), better);
  order.erase(last, order.end());
  return order;
}

class RowSortKernel : public plan::Kernel {
 public:
  explicit RowSortKernel(const ir::Group& group) : group_(group), sort_(*group.as<ir::RowSort>()) {}

  void run(const plan::Arguments& arguments) const override {
    const SizedView values(group_, sort_.values, arguments);
    const SizedView positions(group_, sort_.positions, arguments);
    os::parallel_for(values.shape[0], [&](int64_t row) {
      const std::vector<int64_t> order = ir::with_element_type(group_.slots[sort_.values.slot].dtype, [&]<class T>(T) {
        std::vector<Arithmetic<T>> keys(values.shape[1]);
        for (int64_t k = 0; k < values.shape[1]; ++k)
          keys[k] = read_element<T>(values.first, row * values.strides[0] + k * values.strides[1]);
        return best_positions(keys, positions.shape[1], sort_.options.descending);
      });
      ir::with_element_type(group_.slots[sort_.positions.slot].dtype, [&]<class T>(T) {
        T* first = static_cast<T*>(positions.first) + row * positions.strides[0];
        for (int64_t k = 0; k < std::ssize(order); ++k) first[k * positions.strides[1]] = scalar::convert<T>(order[k]);
      });
    });
  }

 private:
  const ir::Group& group_;
  const ir::RowSort& sort_;
};

}  // namespace

std::unique_ptr<plan::Kernel> load_row_sort(const ir::Group& group) { return std::make_unique<RowSortKernel>(group); }

}  // namespace stoker::cpu
