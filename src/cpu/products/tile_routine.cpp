#include "cpu/products/tile_routine.h"

#include <array>

namespace stoker::cpu {
namespace {

/// Adds a slot for the tile and one for its `Place`, and returns the tile's element at the domain's position.
ir::Expr add_tile(ir::Group& group) {
  const int tile = static_cast<int>(group.slots.size());
  group.slots.push_back({.dtype = DType::f32, .count = INT64_MAX});
  group.slots.push_back({.dtype = DType::i64, .count = 3});
  const auto place = [&](int entry) { return ir::load(tile + 1, DType::i64, {entry}); };
  const ir::Index at = ir::indices_of(group.domain);
  return ir::load(tile, DType::f32, {at.end()[-2] * place(0) + at.back() * place(1) + place(2)});
}

/// The two pitches, and the offset that the domain's first position would have.
using Place = std::array<int64_t, 3>;

}  // namespace

TileRoutine TileRoutine::filling(const ir::Group& group, const ir::Shape& domain, const ir::Expr& value) {
  ir::Group plain{.slots = group.slots, .domain = domain};
  const ir::Expr element = add_tile(plain);
  plain.stores = {{element.id(), element.arg(0), cast(value, DType::f32)}};
  TileRoutine result;
  result.routine_ = compile_routine(plain);
  return result;
}

TileRoutine TileRoutine::draining(const ir::Group& group, const ir::Shape& domain, std::vector<ir::Store> stores) {
  ir::Group plain{.slots = group.slots, .domain = domain, .stores = std::move(stores)};
  const ir::Expr element = add_tile(plain);
  for (ir::Store& store : plain.stores) {
    store.offset = ir::replace(store.offset, ir::accumulator(), element);
    store.value = ir::replace(store.value, ir::accumulator(), element);
  }
  TileRoutine result;
  result.routine_ = compile_routine(plain);
  return result;
}

void TileRoutine::run(const plan::Arguments& arguments, std::initializer_list<Range> box, const Tile& tile) const {
  Place place{tile.row_pitch, tile.column_pitch,
              -(box.end()[-2].first * tile.row_pitch + box.end()[-1].first * tile.column_pitch)};
  thread_local std::vector<void*> slots;
  slots.assign(arguments.slots.begin(), arguments.slots.end());
  slots.insert(slots.end(), {tile.first, place.data()});
  run_part(routine_, slots, arguments.symbols, box);
}

}  // namespace stoker::cpu
