#include "ir/program.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/error.h"
#include "ir/levels.h"

namespace stoker::ir {
namespace {

Expr matmul_body(const Group& group, const Product& product, const Index& at) {
  return reduce(Op::add, product.a.shape[2], [&](const Expr& k) {
    return group.at(product.a, std::array{at[0], at[1], k}) * weight_at(group, {at[0], at[2], k});
  });
}

Expr conv_body(const Group& group, const Product& conv, const Index& at) {
  Shape pixels{conv.a.shape[0]};
  for (const WindowAxis& axis : conv.window) pixels.push_back(axis.output_extent(conv.a.shape[pixels.size()]));
  const Index pixel = unflatten(at[1], pixels);
  const std::span filter = std::span(conv.b.shape).subspan(2);
  return reduce(Op::add, product(filter), [&](const Expr& term) {
    Index tap = unflatten(term, filter);
    Index source{pixel[0]};
    Expr inside = truth(true);
    for (const WindowAxis& axis : conv.window) {
      const size_t position = source.size();
      source.push_back(axis.source(pixel[position], tap[position - 1]));
      inside = both(inside, in_range(source[position], conv.a.shape[position]));
    }
    source.push_back(at[0] * filter.back() + tap.back());
    tap.insert(tap.begin(), {at[0], at[2]});
    return select(inside, group.at(conv.a, source), 0) * group.at(conv.b, tap);
  });
}

Expr attention_body(const Group& group, const FusedAttention& call, const Index& at) {
  const auto element = [&](const View& view, const Expr& row, const Expr& column) {
    const Expr head = at[1] / (call.q.shape[1] / view.shape[1]);
    return cast(group.at(view, std::array{at[0], head, row, column}), DType::f32);
  };
  const auto score = [&](const Expr& key) {
    const Expr dot = reduce(Op::add, call.q.shape[3],
                            [&](const Expr& d) { return element(call.q, at[2], d) * element(call.k, key, d); });
    return call.options.score(dot, call.mask ? element(*call.mask, at[2], key) : 0, at[2], key);
  };
  const Expr& keys = call.k.shape[2];
  const Expr greatest = reduce(Op::max, keys, score);
  const auto weight = [&](const Expr& key) { return apply(Op::exp, {score(key) - greatest}); };
  const Expr mixed = reduce(Op::add, keys, [&](const Expr& key) { return weight(key) * element(call.v, key, at[3]); });
  const Expr mean = mixed / reduce(Op::add, keys, weight);
  if (!call.options.zero_masked_rows) return mean;
  return select(equal(greatest, real(-std::numeric_limits<double>::infinity())), 0, mean);
}

template <class ViewType, class Call>
std::vector<ViewType*> views_of(Call& call) {
  if (auto* product = std::get_if<Product>(&call)) {
    if (product->packing) return {&product->a, &product->b, &product->keys};
    return {&product->a, &product->b};
  }
  if (auto* sort = std::get_if<RowSort>(&call)) return {&sort->values, &sort->positions};
  if (auto* external = std::get_if<ExternCall>(&call)) {
    std::vector<ViewType*> views;
    for (auto* side : {&external->inputs, &external->outputs})
      for (auto& view : *side) views.push_back(&view);
    return views;
  }
  if (auto* suppression = std::get_if<RowSuppression>(&call))
    return {&suppression->scores, &suppression->sides, &suppression->limits, &suppression->positions};
  auto* attention = std::get_if<FusedAttention>(&call);
  if (attention == nullptr) return {};
  std::vector<ViewType*> views{&attention->q, &attention->k, &attention->v, &attention->out};
  if (attention->mask) views.push_back(&*attention->mask);
  if (attention->factor) views.push_back(&*attention->factor);
  return views;
}

}  // namespace

Expr View::offset_of(std::span<const Expr> index) const {
  std::vector<Expr> terms{offset, 0};
  for (size_t axis = 0; axis < strides.size(); ++axis) terms.push_back(index[axis] * strides[axis]);
  return apply(Op::add, std::move(terms));
}

Expr Group::at(const View& view, std::span<const Expr> index) const {
  return load(view.slot, slots[view.slot].dtype, {view.offset_of(index)});
}

std::vector<int> Group::written_slots() const {
  if (const auto* attention = as<FusedAttention>()) return {attention->out.slot};
  if (const auto* sort = as<RowSort>()) return {sort->positions.slot};
  if (const auto* suppression = as<RowSuppression>()) return {suppression->positions.slot};
  std::vector<int> written;
  if (const auto* external = as<ExternCall>())
    for (const View& output : external->outputs) written.push_back(output.slot);
  for (const Store& store : stores)
    if (std::ranges::find(written, store.slot) == written.end()) written.push_back(store.slot);
  return written;
}

std::vector<View*> Group::views() { return views_of<View>(call); }
std::vector<const View*> Group::views() const { return views_of<const View>(call); }

std::map<int, Bounds> symbols_of(const Group& group) {
  std::map<int, Bounds> symbols;
  const auto note = [&](const Expr& expr) {
    for (const Expr& symbol : find_all(expr, Op::symbol)) symbols[symbol.id()] = symbol.bounds();
  };
  std::ranges::for_each(group.domain, note);
  for (const Slot& slot : group.slots) note(slot.count);
  for (const Store& store : group.stores) note(store.offset), note(store.value);
  for (const View* view : group.views()) {
    note(view->offset);
    std::ranges::for_each(view->shape, note);
    std::ranges::for_each(view->strides, note);
  }
  if (const auto* product = group.as<Product>())
    for (const WindowAxis& axis : product->window) note(axis.before), note(axis.after);
  if (const auto* attention = group.as<FusedAttention>()) note(attention->options.causal.value_or(0));
  return symbols;
}

Expr weight_at(const Group& group, Index index) {
  const auto& product = std::get<Product>(group.call);
  if (!product.packing) return group.at(product.b, index);
  const Expr k = index.back();
  const auto at = [&](const View& view, int64_t covered) {
    index.back() = k / covered;
    return group.at(view, index);
  };
  const Expr byte = at(product.b, product.packing->per_byte());
  return cast(product.packing->weight(k, byte, at(product.keys, product.packing->block)),
              group.slots[product.a.slot].dtype);
}

Group with_call_inlined(const Group& group) {
  STOKER_CHECK(group.has_body(), "a sort or a suppression has no body");
  Group plain = group;
  plain.call = {};
  if (const auto* product = group.as<Product>()) {
    const Index at = indices_of(group.domain);
    const Expr sum = product->window.empty() ? matmul_body(group, *product, at) : conv_body(group, *product, at);
    const DType type = is_real(sum.type()) ? sum.type() : DType::f32;
    for (Store& store : plain.stores) store.value = replace(store.value, accumulator(type), cast(sum, type));
  } else if (const auto* attention = group.as<FusedAttention>()) {
    plain.domain = attention->out.shape;
    const Index at = indices_of(plain.domain);
    Expr result = attention_body(group, *attention, at);
    if (attention->factor)
      result = quantised(result * group.at(*attention->factor, {}), group.slots[attention->out.slot].dtype);
    plain.stores = {{attention->out.slot, attention->out.offset_of(at), result}};
  }
  return plain;
}

}  // namespace stoker::ir
