#include "cpu/products/streams.h"

#include <algorithm>
#include <optional>

namespace stoker::cpu {
namespace {

/// Nothing unless the offset runs through each row in order, by strides that the symbols alone decide.
std::optional<ir::View> as_rows(int slot, ir::Expr offset, const ir::Shape& domain) {
  if (offset.has(ir::Op::load) || offset.has(ir::Op::counter)) return std::nullopt;
  ir::View view{.slot = slot};
  for (const ir::Expr& index : ir::indices_of(domain)) {
    const auto affine = ir::affine_in(offset, index);
    if (!affine || affine->stride.indices() != 0) return std::nullopt;
    view.strides.push_back(affine->stride);
    offset = affine->rest;
  }
  view.offset = offset;
  return !view.strides[1].is(0) && view.strides[2].is(1) ? std::optional(view) : std::nullopt;
}

}  // namespace

Stream Traffic::part(int64_t batch, int64_t first_row, Range columns) const {
  const auto bytes = [&](int64_t count) { return static_cast<int64_t>(static_cast<double>(count) * column_pitch); };
  return {first + batch * batch_pitch + first_row * row_pitch + bytes(columns.first), row_pitch, bytes(columns.count),
          written};
}

EpilogueTraffic::EpilogueTraffic(const ir::Group& group, const ir::Shape& domain, std::span<const ir::Store> stores)
    : group_(group) {
  const auto add = [&](int slot, const ir::Expr& offset) {
    if (const auto view = as_rows(slot, offset, domain); view && views_.size() < kMost) views_.push_back(*view);
  };
  for (const ir::Store& store : stores) {
    add(store.slot, store.offset);
    for (const ir::Expr& load : ir::find_all(store.value, ir::Op::load)) add(load.id(), load.arg(0));
  }
}

std::vector<Traffic> EpilogueTraffic::in(const plan::Arguments& arguments) const {
  std::vector<Traffic> traffic;
  for (const ir::View& view : views_) {
    const int size = size_of(group_.slots[view.slot].dtype);
    const auto bytes = [&](const ir::Expr& count) { return ir::evaluate(count, arguments.symbols) * size; };
    traffic.push_back({reinterpret_cast<uintptr_t>(arguments.slots[view.slot]) + bytes(view.offset),
                       bytes(view.strides[0]), bytes(view.strides[1]), static_cast<double>(size),
                       std::ranges::count(written_, view.slot) != 0});
  }
  return traffic;
}

}  // namespace stoker::cpu
