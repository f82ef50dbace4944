#include "passes/fusion/assembly.h"

#include <algorithm>

#include "ir/levels.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Op;

size_t count_divisions(const std::vector<ir::Store>& stores) {
  size_t count = 0;
  for (const ir::Store& store : stores)
    for (const Expr* expr : {&store.offset, &store.value})
      count += find_all(*expr, Op::floor_div).size() + find_all(*expr, Op::mod).size();
  return count;
}

// Makes one axis of `axis` and the next, unless some index would have to be taken apart again.
void merge_axes(ir::Group& group, size_t axis) {
  ir::Shape domain = group.domain;
  domain[axis] = domain[axis] * domain[axis + 1];
  domain.erase(domain.begin() + static_cast<int>(axis) + 1);
  ir::Index index = indices_of(domain);
  const ir::Index pair = unflatten(index[axis], std::span(group.domain).subspan(axis, 2));
  index[axis] = pair[1];
  index.insert(index.begin() + static_cast<int>(axis), pair[0]);
  std::vector<ir::Store> stores = group.stores;
  for (ir::Store& store : stores) store = {store.slot, substitute(store.offset, index), substitute(store.value, index)};
  if (count_divisions(stores) > count_divisions(group.stores)) return;
  group.domain = std::move(domain);
  group.stores = std::move(stores);
}

// Slices of concatenations leave selects whose condition an outer one has already decided.
Expr without_repeated_conditions(const Expr& expr) {
  return rewrite(expr, [](const Expr& part) -> std::optional<Expr> {
    if (part.op() != Op::select || part.has_free_counter()) return std::nullopt;
    // A condition on sizes may be in an index's extent, which must stay as the domain spells it.
    if (part.arg(0).indices() == 0 && part.arg(0).has(Op::symbol)) return std::nullopt;
    const auto given = [&](const Expr& arm, bool holds) {
      return arm.has(Op::select) ? replace(arm, part.arg(0), ir::truth(holds)) : arm;
    };
    return select(part.arg(0), given(part.arg(1), true), given(part.arg(2), false));
  });
}

// Unsigned levels saturate at 0 anyway.
Expr without_idle_relu(const Expr& stored) {
  const auto level = as_quantised(stored);
  if (!level || level->dtype != DType::u8 || level->zero != 0) return stored;
  const Expr& steps = level->steps;
  const bool rectified = steps.op() == Op::mul && steps.arg(1).real() > 0.0 && steps.arg(0).op() == Op::max &&
                         steps.arg(0).arg(1).real() == 0.0;
  return rectified ? quantised(steps.arg(0).arg(0) * steps.arg(1), DType::u8) : stored;
}

void number_slots(Draft& draft, const std::vector<ir::Buffer>& buffers) {
  std::vector<ir::Slot>& slots = draft.group.slots;
  const auto slot_of = [&](int id) {
    const auto found = std::ranges::find(slots, id, &ir::Slot::buffer);
    if (found != slots.end()) return static_cast<int>(found - slots.begin());
    const ir::Buffer& buffer = buffers[id];
    const bool is_constant =
        buffer.kind == ir::Buffer::Kind::constant || (buffer.kind == ir::Buffer::Kind::prepared && !draft.is_setup);
    slots.push_back({id, buffer.dtype, buffer.count, is_constant});
    return static_cast<int>(slots.size()) - 1;
  };
  const auto renumber = [&](const Expr& expr) {
    return rewrite_loads(expr, [&](const Expr& x) { return ir::load(slot_of(x.id()), x.element(), index_of(x)); });
  };
  for (ir::View* view : draft.group.views()) view->slot = slot_of(view->slot);
  for (ir::Store& store : draft.group.stores) {
    store.value = renumber(store.value);
    store.offset = renumber(store.offset);
    store.slot = slot_of(store.slot);
  }
}

void derive_keys(const ir::Group& group, std::vector<ir::Buffer>& buffers) {
  Hash key = hash_of(to_string(group));
  for (const ir::Slot& slot : group.slots) key = combine(key, buffers[slot.buffer].key);
  for (const int slot : group.written_slots())
    buffers[group.slots[slot].buffer].key = combine(key, {static_cast<uint64_t>(slot), 0});
}

}  // namespace

ir::Buffer constant_buffer(std::vector<float> values) {
  const auto count = std::ssize(values);
  const Bytes data = Bytes::adopt(std::move(values));
  return {.kind = ir::Buffer::Kind::constant, .count = count, .data = data, .key = hash_of(data.span())};
}

void assemble(Draft draft, ir::Program& program) {
  ir::Group& group = draft.group;
  if (product(group.domain).is(0) || group.written_slots().empty()) return;
  for (ir::Store& store : group.stores) store.value = without_idle_relu(recognise_gelu(store.value));
  for (ir::Store& store : group.stores)
    if (!store.value.has(Op::reduce)) store.value = without_repeated_conditions(store.value);
  if (group.plain())
    for (auto axis = std::ssize(group.domain) - (draft.has_rows ? 3 : 2); axis >= 0; --axis) merge_axes(group, axis);
  number_slots(draft, program.buffers);
  if (draft.is_setup) derive_keys(group, program.buffers);
  (draft.is_setup ? program.setup : program.steps).push_back(std::move(group));
}

}  // namespace stoker::passes
