#include "plan/work.h"

#include <algorithm>
#include <unordered_set>
#include <vector>

namespace stoker::plan {
namespace {

using ir::Expr;
using ir::Op;

class Tally {
 public:
  Tally(const ir::Group& group, std::span<const int64_t> symbols)
      : group_(group), symbols_(symbols), touched_(group.slots.size()) {
    for (const ir::View* view : group.views()) touched_[view->slot] += elements_of(*view);
    for (const ir::Store& store : group.stores) add(store);
    if (const auto* product = group.as<ir::Product>()) add(*product);
    if (const auto* attention = group.as<ir::FusedAttention>()) add(*attention);
  }

  Work total() const {
    Work work{.flops = flops_, .terms = terms_ + (group_.plain() ? volume(group_.domain) : flops_ / 2)};
    for (size_t k = 0; const ir::Slot& slot : group_.slots)
      work.bytes += std::min(touched_[k++], value(slot.count)) * size_of(slot.dtype);
    return work;
  }

 private:
  /// An extent that differs from element to element counts as its bound.
  double value(const Expr& extent) const {
    const bool varies = extent.indices() != 0 || extent.has(Op::counter) || extent.has(Op::load);
    if (!varies) return static_cast<double>(ir::evaluate(extent, symbols_));
    return extent.bounds().high == INT64_MAX ? 1 : static_cast<double>(extent.bounds().high);
  }

  double volume(std::span<const Expr> shape) const {
    double count = 1;
    for (const Expr& extent : shape) count *= value(extent);
    return count;
  }

  double elements_of(const ir::View& view) const {
    double count = 1;
    for (size_t axis = 0; axis < view.shape.size(); ++axis)
      if (value(view.strides[axis]) != 0) count *= value(view.shape[axis]);
    return count;
  }

  /// For how many values of its variables the expression has to be computed.
  double instances(const Expr& expr, std::span<const Expr> counters) const {
    if (expr.has(Op::accumulator)) return volume(group_.domain);
    double count = 1;
    for (size_t axis = 0; axis < group_.domain.size(); ++axis)
      if (expr.indices() >> axis & 1) count *= value(group_.domain[axis]);
    if (expr.has_free_counter())
      for (const Expr& counter : counters)
        if (expr.uses(counter)) count *= value(counter.extent());
    return count;
  }

  void add(const ir::Store& store) {
    touched_[store.slot] += volume(group_.domain);
    const std::vector<Expr> counters = ir::find_all(store.value, Op::counter);
    ir::visit(store.value, [&](const Expr& expr) {
      if (!counted_.insert(expr).second) return;
      if (expr.op() == Op::load) touched_[expr.id()] += instances(expr, counters);
      if (expr.op() == Op::reduce && !expr.extent().has(Op::load))
        terms_ += instances(expr, counters) * value(expr.extent());
      if (!group_.plain() || !is_real(expr.type())) return;
      if (expr.op() == Op::reduce) flops_ += instances(expr, counters) * value(expr.extent());
      if (expr.op() >= Op::add && expr.op() != Op::select) flops_ += instances(expr, counters);
    });
  }

  void add(const ir::Product& product) {
    flops_ = 2 * volume(group_.domain) * value(product.depth());
    for (const ir::WindowAxis& axis : product.window) {
      flops_ *= static_cast<double>(axis.size);
      // A window that is shorter than its stride skips pixels.
      if (axis.size < axis.stride) touched_[product.a.slot] *= static_cast<double>(axis.size) / axis.stride;
    }
  }

  void add(const ir::FusedAttention& attention) {
    const double queries = value(attention.q.shape[2]);
    const double keys = value(attention.k.shape[2]);
    double scores = queries * keys;
    if (attention.options.causal) {
      const auto triangle = [](double side) { return side > 0 ? side * (side + 1) / 2 : 0; };
      const double hidden_from_first = keys - 1 - value(*attention.options.causal);
      scores -= triangle(hidden_from_first) - triangle(hidden_from_first - queries);
    }
    const double heads = volume(std::span(attention.q.shape).first(2));
    flops_ = 2 * heads * scores * (value(attention.q.shape[3]) + value(attention.v.shape[3]));
  }

  const ir::Group& group_;
  std::span<const int64_t> symbols_;
  std::vector<double> touched_;  ///< Elements of each slot, counting repeats.
  std::unordered_set<Expr> counted_;
  double flops_ = 0;
  double terms_ = 0;
};

}  // namespace

Work work_of(const ir::Group& group, std::span<const int64_t> symbols) { return Tally(group, symbols).total(); }

}  // namespace stoker::plan
