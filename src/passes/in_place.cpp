#include "passes/in_place.h"

#include <algorithm>

#include "ir/calls.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Buffer;
using ir::Expr;
using ir::Group;
using ir::Index;

constexpr int kNone = -1;

bool touches(const Group& group, int buffer) { return std::ranges::count(group.slots, buffer, &ir::Slot::buffer) != 0; }

bool writes(const Group& group, int buffer) {
  return touches(group, buffer) &&
         std::ranges::any_of(group.written_slots(), [&](int slot) { return group.slots[slot].buffer == buffer; });
}

struct Copy {
  int from = 0;
  int to = 0;
};

/// Nothing unless the Group copies one whole buffer to another, and does no more.
std::optional<Copy> as_copy(const Group& group) {
  if (!group.plain() || group.stores.size() != 1) return std::nullopt;
  const ir::Store& store = group.stores[0];
  if (store.value.op() != ir::Op::load || store.value.arg(0) != store.offset) return std::nullopt;
  const ir::Slot &from = group.slots[store.value.id()], &to = group.slots[store.slot];
  if (from.dtype != to.dtype || from.count != to.count) return std::nullopt;
  if (store.offset != flatten(indices_of(group.domain), group.domain) || product(group.domain) != to.count)
    return std::nullopt;
  return Copy{from.buffer, to.buffer};
}

class Updater {
 public:
  Updater(ir::Program& program, std::span<const Alias> aliases) : buffers_(program.buffers), steps_(program.steps) {
    for (const Alias& alias : aliases) {
      const Copy pair{find(Buffer::Kind::input, alias.input), find(Buffer::Kind::output, alias.output)};
      pairs_.push_back(pair.from == kNone || pair.to == kNone ? Copy{kNone, kNone} : pair);
    }
  }

  void drop_copies() {
    // Nothing reads an output, so the copies into those of aliases can make way for all other steps.
    std::ranges::stable_partition(steps_, [&](const Group& step) {
      const std::optional<Copy> copy = pairs_.empty() ? std::nullopt : as_copy(step);
      return !copy || std::ranges::count(pairs_, copy->to, &Copy::to) == 0;
    });
    for (int step = 0; step < std::ssize(steps_);) {
      const std::optional<Copy> copy = as_copy(steps_[step]);
      if (!copy || !merge(step, *copy)) ++step;
    }
  }

  /// Returns whether the alias's output is still made whole, which then happens beside the input.
  bool copy_back(size_t alias) {
    const auto [input, output] = pairs_[alias];
    const int writer = next_writer(output, 0);
    if (writer == kNone) return false;
    buffers_[output].kind = Buffer::Kind::temporary;
    const Expr offset = ir::index(0, buffers_[output].count);
    steps_.push_back({.slots = {slot_for(output), slot_for(input)},
                      .domain = {buffers_[output].count},
                      .stores = {{1, offset, ir::load(0, buffers_[output].dtype, {offset})}},
                      .origins = steps_[writer].origins});
    return true;
  }

 private:
  int find(Buffer::Kind kind, int position) const {
    const auto found = std::ranges::find_if(
        buffers_, [&](const Buffer& buffer) { return buffer.kind == kind && buffer.position == position; });
    return found == buffers_.end() ? kNone : static_cast<int>(found - buffers_.begin());
  }

  ir::Slot slot_for(int buffer) const { return {buffer, buffers_[buffer].dtype, buffers_[buffer].count}; }

  int next_writer(int buffer, int first) const {
    for (int step = first; step < std::ssize(steps_); ++step)
      if (writes(steps_[step], buffer)) return step;
    return kNone;
  }

  int last_user(int buffer) const {
    int step = static_cast<int>(steps_.size()) - 1;
    while (!touches(steps_[step], buffer)) --step;
    return step;
  }

  /// Makes one buffer of the two, and drops the step, if no later step can tell.
  bool merge(int step, const Copy& copy) {
    const auto [from, to] = copy;
    const auto alias = std::ranges::find(pairs_, from, &Copy::from);
    const bool from_alias = alias != pairs_.end();
    const bool from_scatter =
        buffers_[from].kind == Buffer::Kind::temporary && next_writer(from, next_writer(from, 0) + 1) != kNone;
    if (!(from_alias || from_scatter) || next_writer(to, 0) != step || next_writer(from, step) != kNone) return false;

    const bool to_output = buffers_[to].kind == Buffer::Kind::output;
    if (to_output && from_alias && alias->to != to) return false;
    const int update = next_writer(to, step + 1);
    if (!to_output && update == kNone) return false;
    if (update != kNone && last_user(from) >= update && !(from_alias && put_off(update, copy))) return false;

    const auto [dropped, kept] = to_output && !from_alias ? std::pair(from, to) : std::pair(to, from);
    steps_.erase(steps_.begin() + step);
    for (Group& group : steps_)
      for (ir::Slot& slot : group.slots)
        if (slot.buffer == dropped) slot.buffer = kept;
    // The input now holds the output, so nothing may write it again.
    if (to_output && from_alias) alias->from = kNone;
    return true;
  }

  /// Moves an update of the copy behind the last step that reads the original, if none up to there needs it.
  bool put_off(int update, const Copy& copy) {
    if (!steps_[update].plain() || steps_[update].stores.size() != 1) return false;
    const int last = last_user(copy.from);
    const auto is_in_the_way = [&](const Group& other) {
      return touches(other, copy.to) || std::ranges::any_of(steps_[update].slots, [&](const ir::Slot& slot) {
               return writes(other, slot.buffer);
             });
    };
    const auto moved = steps_.begin() + update, end = steps_.begin() + last + 1;
    if (std::any_of(moved + 1, end, is_in_the_way)) return false;
    std::rotate(moved, moved + 1, end);
    if (touches(steps_[last], copy.from)) stage(last);
    return true;
  }

  /// Splits a step in two: one notes the offsets and values of its store, and the next stores them.
  void stage(int step) {
    Group& noting = steps_[step];
    const ir::Store store = noting.stores[0];
    const ir::Slot target = noting.slots[store.slot];
    const Expr count = product(noting.domain), place = flatten(indices_of(noting.domain), noting.domain);
    buffers_.push_back({Buffer::Kind::temporary, DType::i64, count});
    buffers_.push_back({Buffer::Kind::temporary, target.dtype, count});
    const int last = static_cast<int>(buffers_.size()) - 1;
    const ir::Slot offsets = slot_for(last - 1), values = slot_for(last);

    noting.slots[store.slot] = values;
    noting.stores = {{store.slot, place, store.value}, {static_cast<int>(noting.slots.size()), place, store.offset}};
    noting.slots.push_back(offsets);
    const Expr offset = clamp(ir::load(0, DType::i64, {place}), 0, target.count - 1);
    Group storing{.slots = {offsets, values, target},
                  .domain = noting.domain,
                  .stores = {{2, offset, ir::load(1, target.dtype, {place})}},
                  .origins = noting.origins};
    steps_.insert(steps_.begin() + step + 1, std::move(storing));
  }

  std::vector<Buffer>& buffers_;
  std::vector<Group>& steps_;
  std::vector<Copy> pairs_;  ///< The input's and the output's buffer of each alias.
};

/// Whether the load takes each element of its tensor once, with the axes in another order.
bool is_transposition(const ir::Graph& graph, const Expr& load, const ir::Shape& shape) {
  if (load.op() != ir::Op::load) return false;
  const Index own = indices_of(graph[load.id()].shape), reader = indices_of(shape);
  const auto is_whole_axis = [](const Expr& given, const Expr& axis) {
    return given == axis ||
           (given.op() == ir::Op::index && axis.op() == ir::Op::index && given.extent() == axis.extent());
  };
  return std::ranges::is_permutation(load.args(), reader) && std::ranges::equal(load.args(), own, is_whole_axis) &&
         !std::ranges::equal(load.args(), reader);
}

}  // namespace

void scatter_untransposed(ir::Graph& graph) {
  Rewriter::run(graph, [&](Rewriter&, ir::Value value) -> std::optional<ir::Value> {
    const ir::Node& node = graph[value];
    if (!node.as<ir::Scatter>()) return std::nullopt;
    const Expr source = graph.at(node.operands[0], indices_of(node.shape));
    if (!is_transposition(graph, source, node.shape)) return std::nullopt;
    const Expr offset = flatten(source.args(), graph[source.id()].shape);
    const ir::Value positions = graph.map(DType::i64, graph[node.operands[1]].shape, [&](const Index& i) {
      return substitute(offset, unflatten(graph.at(node.operands[1], i), node.shape));
    });
    const ir::Value updated = ir::scatter(graph, source.id(), positions, node.operands[2]);
    return graph.map(node.dtype, node.shape, [&](const Index&) { return graph.at(updated, index_of(source)); });
  });
}

void update_in_place(ir::Program& program, std::span<const Alias> aliases, const Log& log) {
  Updater updater(program, aliases);
  updater.drop_copies();
  for (size_t alias = 0; alias < aliases.size(); ++alias)
    if (updater.copy_back(alias))
      log(Severity::info, "Output '{}' is computed whole, and then copied over its input", aliases[alias].name);
}

}  // namespace stoker::passes
