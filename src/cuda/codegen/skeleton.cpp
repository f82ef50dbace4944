#include "cuda/codegen/skeleton.h"

#include <fmt/format.h>

#include <algorithm>

#include "cuda/codegen/emitter.h"
#include "cuda/codegen/source.h"
#include "cuda/codegen/spelling.h"

namespace stoker::cuda {
namespace {

using ir::Expr;
using ir::Op;

// A thread keeps its share of a row in registers if it is at most this many elements.
constexpr int64_t kMostHeldElements = 64;
constexpr int64_t kMostHeldStatements = 4000;
// The most elements of weights that a thread loads while the previous kernel still runs.
constexpr int64_t kMostEarlyElements = 80;

std::vector<Expr> closed_reduces(std::span<const ir::Store> stores) {
  std::vector<Expr> reduces;
  for (const ir::Store& store : stores)
    for (const Expr& reduction : find_all(store.value, Op::reduce))
      if (!reduction.has_free_counter() && std::ranges::find(reduces, reduction) == reduces.end())
        reduces.push_back(reduction);
  return reduces;
}

std::vector<ir::Store> at(std::vector<ir::Store> stores, const std::function<Expr(const Expr&)>& move) {
  for (ir::Store& store : stores) store = {store.slot, move(store.offset), move(store.value)};
  return stores;
}

class KernelPrinter {
 public:
  KernelPrinter(const ir::Group& group, const Schedule& schedule)
      : group_(group), schedule_(schedule), emitter_(group, schedule.width), items_(group.domain) {
    for (const ir::Store& store : group.stores) statements_ += code_size(store.value);
    if (!schedule.vector_axis && has_rows(group)) {
      column_ = indices_of(group.domain).back();
      items_.pop_back();
    }
    if (schedule.vector_axis) items_[*schedule.vector_axis] = items_[*schedule.vector_axis] / schedule.width;
    if (schedule.tile > 1) items_[schedule.tile_axis] = items_[schedule.tile_axis] / schedule.tile;
  }

  KernelSpec print() {
    const Expr count = product(items_);
    const int threads = schedule_.team * schedule_.items;
    find_item(count);
    std::vector<ir::Store> stores;
    for (int neighbour = 0; neighbour < schedule_.tile; ++neighbour) {
      const ir::Index position = position_of(neighbour);
      std::ranges::move(at(group_.stores, [&](const Expr& expr) { return substitute(expr, position); }),
                        std::back_inserter(stores));
    }
    load_weights_early(stores);
    emitter_.line("wait_for_inputs();");
    emitter_.line("release_next_kernel();");
    if (schedule_.team > 1 || !schedule_.vector_axis) {
      print_team(stores);
    } else {
      print_alone(stores);
    }
    const std::string source = fmt::format(
        "#include \"cuda/kernels/teams.cuh\"\n{}extern \"C\" __global__ void __launch_bounds__({})\n"
        "stoker_kernel(const __grid_constant__ Arguments arguments) {{\n{}}}\n",
        print_prelude(group_), threads, emitter_.take_code());
    return {.source = source, .grid = {ceil_div(count, schedule_.items), 1, 1}, .threads = threads};
  }

 private:
  // Neighbouring threads take neighbouring addresses: the next item, or the next terms of the same one.
  int spacing() const { return schedule_.vector_axis ? schedule_.items : 1; }

  void find_item(const Expr& count) {
    const char* type = type_name(count + schedule_.items);
    const bool items_first = schedule_.vector_axis.has_value();
    emitter_.line(fmt::format("const i32 member = threadIdx.x / {} % {};", spacing(), schedule_.team));
    emitter_.line("const u32 block = arguments.backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x;");
    emitter_.line(fmt::format("const {0} wanted = {0}(block) * {1} + {0}(threadIdx.x / {2} % {1});", type,
                              schedule_.items, items_first ? 1 : schedule_.team));
    member_ = emitter_.variable(schedule_.team, "member");
    if (divisible(count, schedule_.items)) {
      item_ = emitter_.variable(count, "wanted");
    } else if (schedule_.team == 1) {
      emitter_.line(fmt::format("if (wanted >= {}) return;", emitter_.value(count)));
      item_ = emitter_.variable(count, "wanted");
    } else {
      // Spare teams must still take part in shuffles and barriers. They repeat the last item, and store nothing.
      const std::string end = emitter_.value(count);
      emitter_.line(fmt::format("const {0} item = wanted < {1} ? wanted : {1} - 1;", type, end));
      item_ = emitter_.variable(count, "item");
      when_ = fmt::format("if (wanted < {}) ", end);
    }
  }

  ir::Index position_of(int neighbour) const {
    ir::Index position = unflatten(item_, items_);
    if (schedule_.tile > 1) position[schedule_.tile_axis] = position[schedule_.tile_axis] * schedule_.tile + neighbour;
    if (schedule_.vector_axis)
      position[*schedule_.vector_axis] = position[*schedule_.vector_axis] * schedule_.width + emitter_.lane();
    return position;
  }

  /// Calls `work` with each position that this member takes of `extent`, and the condition that it exists.
  void share_out(const Expr& extent, const std::function<void(const Expr&, const Expr&)>& work) {
    const int width = schedule_.vector_axis ? 1 : schedule_.width;
    const Expr rounds = ceil_div(extent, schedule_.team * width);
    emitter_.repeat(rounds, is_held(extent), [&](const Expr& round) {
      const Expr first = (round * schedule_.team + member_) * width;
      work(schedule_.vector_axis ? first : first + emitter_.lane(), less(first, extent));
    });
  }

  bool is_held(const Expr& extent) const {
    const int width = schedule_.vector_axis ? 1 : schedule_.width;
    const int64_t rounds = ceil_div(extent, schedule_.team * width).integer().value_or(kMostHeldElements + 1);
    return rounds * schedule_.width <= kMostHeldElements && rounds * statements_ <= kMostHeldStatements;
  }

  void load_weights_early(std::span<const ir::Store> stores) {
    std::vector<Expr> loads;
    const auto collect = [&](const Expr& expr) {
      const bool unrolls = schedule_.team == 1 && std::ranges::all_of(find_all(expr, Op::reduce), is_short);
      for (const Expr& load : find_all(unrolls ? unroll(expr, kMostUnrolledTerms) : expr, Op::load)) {
        const Expr& offset = load.arg(0);
        const bool is_safe = !offset.has(Op::load) && !offset.has_free_counter() &&
                             proved(in_range(offset, group_.slots[load.id()].count));
        if (group_.slots[load.id()].constant && is_safe && std::ranges::find(loads, load) == loads.end())
          loads.push_back(load);
      }
    };
    for (const ir::Store& store : stores) {
      if (column_.empty()) {
        collect(store.value);
      } else if (is_held(column_.extent())) {
        share_out(column_.extent(),
                  [&](const Expr& column, const Expr&) { collect(replace(store.value, column_, column)); });
      }
    }
    if (std::ssize(loads) * schedule_.width <= kMostEarlyElements)
      for (const Expr& load : loads) emitter_.bind_fetched(load, emitter_.fetch(load));
  }

  void print_alone(std::span<const ir::Store> stores) {
    const size_t each = group_.stores.size();
    std::vector<std::vector<Expr>> reduces;
    for (int neighbour = 0; neighbour < schedule_.tile; ++neighbour)
      reduces.push_back(closed_reduces(stores.subspan(neighbour * each, each)));
    if (schedule_.tile > 1 &&
        std::ranges::all_of(reduces, [](const auto& found) { return found.size() == 1 && is_short(found[0]); })) {
      std::vector<Expr> together;
      for (const std::vector<Expr>& found : reduces) together.push_back(found[0]);
      emitter_.reduce_together(together);
    }
    emitter_.store(stores);
  }

  void print_team(const std::vector<ir::Store>& stores) {
    for (const Expr& reduction : closed_reduces(stores))
      if (column_.empty() || !reduction.uses(column_)) print_shared(reduction);
    if (column_.empty()) {
      emitter_.line(when_ + "if (member == 0) {");
      emitter_.store(stores);
    } else {
      emitter_.line(when_ + "{");
      share_out(column_.extent(), [&](const Expr& column, const Expr& exists) {
        emitter_.store(at(stores, [&](const Expr& expr) { return replace(expr, column_, column); }), exists);
      });
    }
    emitter_.line("}");
  }

  void print_shared(const Expr& reduction) {
    const bool by_lane = schedule_.width > 1;
    const Expr identity = identity_of(reduction.combiner(), reduction.type());
    std::string partial = emitter_.begin_fold(reduction, by_lane);
    share_out(reduction.extent(), [&](const Expr& term, const Expr& exists) {
      emitter_.fold(reduction, partial, by_lane, select(exists, body_at(reduction, term), identity));
    });
    const bool keeps_lanes = by_lane && schedule_.vector_axis;
    if (by_lane && !keeps_lanes) {
      const std::string total = emitter_.begin_fold(reduction, false);
      emitter_.line(fmt::format("STOKER_LANES({0}) {1}[0] = {2}({1}[0], {3}[lane]);", schedule_.width, total,
                                spell_combiner(reduction), partial));
      partial = total;
    }
    emitter_.line(fmt::format("combine_in_team<{0}, {1}, {2}>({3}, {4}, []({2} a, {2} b) {{ return {5}(a, b); }});",
                              schedule_.team, spacing(), type_name(reduction), partial, spell_leaf(identity),
                              spell_combiner(reduction)));
    emitter_.bind(reduction, partial + (keeps_lanes && reduction.uses(emitter_.lane()) ? "[lane]" : "[0]"));
  }

  const ir::Group& group_;
  const Schedule& schedule_;
  Emitter emitter_;
  ir::Shape items_;
  int64_t statements_ = 0;
  Expr column_;  ///< The index along a row, if the Group has rows.
  Expr item_;
  Expr member_;
  std::string when_;
};

}  // namespace

std::string Schedule::name() const {
  const std::string kind = !vector_axis ? "rows" : team > 1 ? "columns" : "pointwise";
  std::string text = fmt::format("generated {} {}", kind, width);
  if (vector_axis) text += fmt::format(" along {}", *vector_axis);
  if (tile > 1) text += fmt::format(" tile {} along {}", tile, tile_axis);
  return text + fmt::format(" block {}x{}", items, team);
}

bool has_rows(const ir::Group& group) {
  if (group.domain.empty() || group.domain.back().is(1)) return false;
  const Expr column = indices_of(group.domain).back();
  return std::ranges::any_of(closed_reduces(group.stores),
                             [&](const Expr& x) { return !x.uses(column) && x.extent() == column.extent(); });
}

std::vector<Expr> shared_reduces(const ir::Group& group) {
  std::vector<Expr> reduces = closed_reduces(group.stores);
  if (has_rows(group)) std::erase_if(reduces, [&](const Expr& x) { return x.uses(indices_of(group.domain).back()); });
  return reduces;
}

KernelSpec generate_kernel(const ir::Group& group, const Schedule& schedule) {
  return KernelPrinter(group, schedule).print();
}

}  // namespace stoker::cuda
