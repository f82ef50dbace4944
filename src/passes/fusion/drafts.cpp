#include "passes/fusion/drafts.h"

#include <algorithm>

#include "base/error.h"
#include "passes/fusion/uses.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Op;

constexpr size_t kMostStores = 24;
// A product has too few threads to hide the latency of more loads than this.
constexpr int kMostEpilogueOperands = 4;
constexpr int kLargestMergedFormula = 1200;

Expr flatten_in(const AxisOrder& order, std::span<const Expr> index, const ir::Shape& shape) {
  return ir::View{.strides = lay_out(shape, order).strides}.offset_of(index);
}

}  // namespace

int Drafts::add_tensor() {
  tensors_.emplace_back();
  return static_cast<int>(tensors_.size()) - 1;
}

void Drafts::allocate(int tensor, ir::Buffer buffer, const ir::Shape& shape, const AxisOrder& order, int pitch) {
  const Layout layout = lay_out(shape, order, pitch);
  buffer.count = layout.count;
  tensors_[tensor].home = ir::View{static_cast<int>(program_.buffers.size()), 0, shape, layout.strides};
  program_.buffers.push_back(std::move(buffer));
}

void Drafts::place(int tensor, const ir::Shape& shape, int whole, int axis, const Expr& start) {
  const ir::View& outer = home(whole);
  tensors_[tensor].home = ir::View{outer.slot, outer.offset + start * outer.strides[axis], shape, outer.strides};
  tensors_[tensor].whole = whole;
  keep(tensor);
}

const ir::View& Drafts::home(int tensor) const {
  const std::optional<ir::View>& view = tensors_[tensor].home;
  if (!view) fail("internal error: a tensor is read before it has a buffer");
  return *view;
}

void Drafts::compute(int tensor, const Formula& formula) {
  if (merges_ && merge(tensor, formula)) return;
  ir::Group group{.origins = formula.origins};
  AxisOrder outer = order_of(home(tensor).strides);
  std::erase_if(outer, [&](int axis) { return formula.shape[axis].is(1) || (formula.row_axes >> axis & 1) != 0; });
  for (const int axis : outer) group.domain.push_back(formula.shape[axis]);
  const ir::Shape row = extents_of(formula.shape, formula.row_axes);
  if (!row.empty()) group.domain.push_back(product(row));

  const Index at = indices_of(group.domain);
  Index position(formula.shape.size(), 0);
  for (size_t place = 0; place < outer.size(); ++place) position[outer[place]] = at[place];
  const Index within_row = row.empty() ? Index{} : unflatten(at.back(), row);
  for (size_t axis = 0, next = 0; axis < position.size(); ++axis)
    if ((formula.row_axes >> axis & 1) != 0) position[axis] = within_row[next++];
  add(tensor, std::move(group), position, substitute(formula.element, position));
  pending_.back().draft.has_rows = !row.empty();
}

// A formula joins the last Group that it depends on if it reads that Group's results once each, position by position.
bool Drafts::merge(int tensor, const Formula& formula) {
  const std::vector<Expr> loads = find_all(formula.element, Op::load);
  if (loads.empty()) return false;
  const Expr latest =
      *std::ranges::max_element(loads, {}, [&](const Expr& load) { return tensors_[load.id()].writer; });
  const Tensor& source = tensors_[latest.id()];
  if (source.element.empty()) return false;
  Draft& draft = pending_[source.writer].draft;
  if (draft.is_setup != (buffer_of(tensor).kind == ir::Buffer::Kind::prepared) ||
      draft.group.stores.size() >= kMostStores)
    return false;

  // A reduce may join only another one, as a variance does its mean.
  if (formula.element.has(Op::reduce) && (!source.element.has(Op::reduce) || draft.has_rows || formula.row_axes != 0))
    return false;
  const auto is_elsewhere = [&](const Expr& load) {
    return tensors_[load.id()].writer != source.writer && buffer_of(load.id()).kind == ir::Buffer::Kind::temporary;
  };
  if (!draft.group.plain() && std::ranges::count_if(loads, is_elsewhere) > kMostEpilogueOperands) return false;

  const ir::View& view = home(latest.id());
  for (const AxisOrder& order : {order_of(view.strides), row_major(view.shape.size()), order_for_reader(latest)}) {
    const auto position = invert(flatten_in(order, latest.args(), view.shape), formula.shape, product(view.shape),
                                 flatten_in(order, source.position, view.shape));
    if (!position) continue;
    bool in_step = true;
    const Expr element = rewrite_loads(substitute(formula.element, *position), [&](const Expr& load) {
      const Tensor& other = tensors_[load.id()];
      if (other.writer != source.writer) return load;
      const ir::View& other_view = home(load.id());
      in_step &= !other.element.empty() && other_view.offset_of(load.args()) == other_view.offset_of(other.position);
      return in_step ? other.element : load;
    });
    if (!in_step || size_of(element) > kLargestMergedFormula) continue;
    draft.group.origins = ir::joined(draft.group.origins, formula.origins);
    store(source.writer, tensor, *position, element);
    return true;
  }
  return false;
}

void Drafts::add(int tensor, ir::Group group, const std::optional<Index>& position, const Expr& element) {
  const int writer = static_cast<int>(pending_.size());
  pending_.push_back({{std::move(group), buffer_of(tensor).kind == ir::Buffer::Kind::prepared}, {}});
  if (position) return store(writer, tensor, *position, element);
  set_writer(tensor, writer);
}

void Drafts::add_call(const std::vector<int>& tensors, ir::Group group) {
  add(tensors[0], std::move(group));
  for (const int tensor : tensors) set_writer(tensor, tensors_[tensors[0]].writer);
}

void Drafts::overwrite(int tensor, const Formula& offsets, const Formula& updates) {
  add(tensor, {.domain = updates.shape, .origins = updates.origins});
  pending_.back().draft.group.stores = {{home(tensor).slot, offsets.element, updates.element}};
  pending_.back().tensors = {tensor};
}

void Drafts::store(int writer, int tensor, const Index& position, const Expr& element) {
  pending_[writer].draft.group.stores.push_back({home(tensor).slot, home(tensor).offset_of(position), element});
  pending_[writer].tensors.push_back(tensor);
  set_writer(tensor, writer);
  tensors_[tensor].element = element;
  tensors_[tensor].position = position;
}

void Drafts::set_writer(int tensor, int writer) {
  tensors_[tensor].element = {};
  for (std::optional<int> next = tensor; next; next = tensors_[*next].whole)
    tensors_[*next].writer = std::max(tensors_[*next].writer, writer);
}

Expr Drafts::with_offsets(const Expr& expr) {
  return rewrite_loads(expr, [&](const Expr& x) {
    keep(x.id());
    return ir::load(home(x.id()).slot, buffer_of(x.id()).dtype, {home(x.id()).offset_of(x.args())});
  });
}

ir::Program Drafts::finish() {
  // From the last Group back, so that a store is dropped once nothing after it turns out to read it.
  for (auto pending = pending_.rbegin(); pending != pending_.rend(); ++pending) {
    std::vector<ir::Store> stores;
    for (size_t position = 0; const ir::Store& store : pending->draft.group.stores)
      if (tensors_[pending->tensors[position++]].needed)
        stores.push_back({store.slot, with_offsets(store.offset), with_offsets(store.value)});
    pending->draft.group.stores = std::move(stores);
  }
  for (Pending& pending : pending_) assemble(std::move(pending.draft), program_);
  return std::move(program_);
}

}  // namespace stoker::passes
