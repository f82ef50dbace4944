// Chooses the schedules that are worth timing for a plain Group.
#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <numeric>

#include "cuda/codegen/emitter.h"
#include "cuda/codegen/skeleton.h"
#include "cuda/tactics/families.h"
#include "ir/levels.h"

namespace stoker::cuda {
namespace {

using ir::Expr;
using ir::Op;

constexpr int kBlock = 128;
constexpr int kLargestBlock = 1024;
// Threads for each multiprocessor that hide the latency of memory.
constexpr int kBusyThreads = 512;
constexpr int64_t kMostTiledStatements = 10000;
constexpr int64_t kSmallWindow = 9;
constexpr std::array kOffersByEffort{1, 2, 3, 5, 8, 12};

int power_of_two_for(int64_t count, int most) {
  return static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(count, 1, most)));
}

class Scheduler {
 public:
  explicit Scheduler(const Problem& problem)
      : problem_(problem),
        group_(problem.group),
        positions_(problem.typical(product(group_.domain))),
        busy_(int64_t{kBusyThreads} * problem.target.multiprocessors),
        reduces_(shared_reduces(group_)) {
    for (const ir::Store& store : group_.stores) {
      accesses_.push_back(ir::load(store.slot, group_.slots[store.slot].dtype, {store.offset}));
      std::ranges::move(find_all(store.value, Op::load), std::back_inserter(accesses_));
      statements_ += code_size(store.value);
    }
  }

  std::vector<Schedule> schedules() {
    if (has_ragged_reduce()) {
      group_.domain.empty() ? offer({.width = 1, .team = 1, .items = 32}) : offer_alone(last_axis(), 1);
      return schedules_;
    }
    for (const Expr& reduction : reduces_) terms_ = std::max(terms_, problem_.typical(reduction.extent()));
    const bool is_long = !std::ranges::all_of(reduces_, is_short);
    if (has_rows(group_) || group_.domain.empty() || (is_long && terms_are_adjacent())) {
      offer_rows();
    } else if (!is_long) {
      offer_pointwise();
    } else {
      offer_columns();
    }
    return schedules_;
  }

 private:
  int last_axis() const { return static_cast<int>(group_.domain.size()) - 1; }

  /// Neither the lanes of a vector nor a team can share a loop whose length is each position's own.
  bool has_ragged_reduce() const {
    const auto is_ragged = [](const Expr& x) { return x.extent().has(Op::load) || x.extent().has(Op::index); };
    return std::ranges::any_of(group_.stores, [&](const ir::Store& store) {
      return std::ranges::any_of(find_all(store.value, Op::reduce), is_ragged);
    });
  }

  static bool is_adjacent(const Expr& access, const Expr& variable) {
    const auto line = affine_in(access.arg(0), variable);
    return line && line->stride.is(1);
  }

  bool terms_are_adjacent() const {
    const Expr& longest =
        *std::ranges::max_element(reduces_, {}, [&](const Expr& x) { return problem_.typical(x.extent()); });
    const auto adjacent_along = [&](const Expr& variable) {
      return std::ranges::count_if(find_all(longest, Op::load),
                                   [&](const Expr& load) { return is_adjacent(load, variable); });
    };
    return adjacent_along(longest.arg(0)) > adjacent_along(indices_of(group_.domain).back());
  }

  bool has_bytes() const {
    return std::ranges::any_of(accesses_, [](const Expr& access) { return ir::is_level_type(access.element()); });
  }

  /// The widest vector that divides the extent, and is 16 bytes of the narrowest type.
  int widest_for(const Expr& extent) const {
    int bytes = 8;
    for (const Expr& access : accesses_) bytes = std::min(bytes, size_of(access.element()));
    int width = std::min(8, ir::kBufferAlignment / bytes);
    while (!divisible(extent, width)) width /= 2;
    return width;
  }

  void offer(const Schedule& schedule) {
    if (std::ranges::none_of(schedules_, [&](const Schedule& other) { return other.name() == schedule.name(); }))
      schedules_.push_back(schedule);
  }

  void offer_alone(int axis, int width, int tile = 1) {
    // Smaller blocks spread a small problem over more multiprocessors.
    const int64_t threads = positions_ / width / tile;
    const int items = std::max(32, power_of_two_for(threads / problem_.target.multiprocessors / 2, kBlock));
    offer({.vector_axis = axis, .width = width, .items = items, .tile_axis = std::max(axis - 1, 0), .tile = tile});
  }

  void offer_pointwise() {
    const int last = last_axis();
    const int widest = widest_for(group_.domain[last]);
    const bool is_stencil = !reduces_.empty() || accesses_.size() > 4;
    if (is_stencil && last > 0) {
      // The larger the window, the more there is to share, and the longer the tile that pays.
      std::vector<std::pair<int, int>> tilings{{4, 4}, {4, 7}, {4, 8}, {8, 4}, {4, 5}, {4, 3}, {8, 2}, {4, 2}, {2, 7}};
      if (terms_ > kSmallWindow) std::rotate(tilings.begin(), tilings.begin() + 1, tilings.begin() + 3);
      for (const auto& [width, tile] : tilings)
        if (width <= widest && divisible(group_.domain[last - 1], tile) && positions_ / width / tile >= busy_ / 4 &&
            statements_ * tile <= (reduces_.empty() ? kMostTiledStatements / 8 : kMostTiledStatements) &&
            schedules_.size() < 3)
          offer_alone(last, width, tile);
    }
    int width = widest;
    while (width > 1 && is_stencil && positions_ / width < busy_ / 4) width /= 2;
    offer_alone(last, width);

    // A transposition reads vectors along one axis, while neighbouring threads write along another.
    const ir::Index index = indices_of(group_.domain);
    for (int axis = 0; axis < last; ++axis)
      if (std::ranges::any_of(accesses_, [&](const Expr& access) { return is_adjacent(access, index[axis]); }))
        offer_alone(axis, widest_for(group_.domain[axis]));
    if (group_.domain[last].is(2 * widest) || (has_bytes() && divisible(group_.domain[last], 2 * widest)))
      offer_alone(last, 2 * widest);
    offer_alone(last, std::max(width / 2, 1));
    offer_alone(last, widest);
    if (positions_ / widest < busy_) offer_alone(last, std::max(width / 4, 1));
  }

  void offer_rows() {
    int width = reduces_.empty() ? 1 : 8;
    for (const Expr& reduction : reduces_) width = std::min(width, widest_for(reduction.extent()));
    const int64_t rows =
        has_rows(group_) ? positions_ / std::max<int64_t>(problem_.typical(group_.domain.back()), 1) : positions_;
    // Narrower vectors that fill a warp evenly beat wide ones that leave it ragged.
    if (width > 2 && terms_ > 32 * width && terms_ % (32 * width) == 16 * width) width /= 2;
    const int64_t vectors = terms_ / width;
    const auto offer_team = [&](int team) {
      const int items = power_of_two_for(rows / problem_.target.multiprocessors / 2, kBlock / std::min(team, 32));
      offer({.width = width, .team = team, .items = team > 32 ? 1 : std::max(items, 32 / team)});
    };
    // A warp needs no shared memory, so it is preferred for as long as it can hold a row.
    const int one_each = power_of_two_for(vectors, kLargestBlock);
    const int several_each = power_of_two_for(vectors / 4, kLargestBlock / 2);
    offer_team(vectors <= 128 ? std::min(one_each, 32) : rows * several_each >= busy_ ? several_each : one_each);
    offer_team(several_each);
    offer_team(one_each);
    offer_team(std::max(one_each / 2, 1));
  }

  void offer_columns() {
    const int last = last_axis();
    const int widest = widest_for(group_.domain[last]);
    const auto offer_team = [&](int width, int items, int most_threads) {
      const int team = power_of_two_for(terms_ / 4, most_threads / items);
      offer({.vector_axis = last, .width = width, .team = std::max(team, 32 / items), .items = items});
    };
    const int64_t vectors = positions_ / widest;
    if (terms_ <= kMostUnrolledTerms) {
      // Few but heavy terms, such as samples of an image: a team that divides them wastes nothing.
      const int team = static_cast<int>(std::gcd<int64_t>(terms_, 8));
      for (const int members : {team, std::max(team / 2, 1), power_of_two_for(terms_, 32)})
        offer({.vector_axis = last, .width = widest, .team = members, .items = members > 1 ? 32 / members : kBlock});
      return offer_alone(last, widest);
    }
    if (vectors >= busy_) offer_alone(last, widest);
    const int items = std::max(2, power_of_two_for(vectors / problem_.target.multiprocessors / 2, 16));
    offer_team(widest, items, vectors >= 4096 ? 256 : kLargestBlock);
    offer_team(widest, std::max(items / 2, 1), kLargestBlock);
    offer_team(widest, items * 2, 512);
    offer_team(widest, items, 256);
    offer_team(std::max(widest / 2, 1), items, kLargestBlock);
  }

  const Problem& problem_;
  const ir::Group& group_;
  int64_t positions_;
  int64_t busy_;
  std::vector<Expr> reduces_;
  int64_t terms_ = 1;
  int64_t statements_ = 0;
  std::vector<Expr> accesses_;  ///< Stores too, as loads.
  std::vector<Schedule> schedules_;
};

}  // namespace

Recipes generated_recipes(const Problem& problem) {
  if (!problem.group.has_body()) return {};
  const auto group = std::make_shared<const ir::Group>(with_call_inlined(problem.group));
  std::vector<Schedule> schedules = Scheduler({*group, problem.target, problem.request}).schedules();
  schedules.resize(
      std::min<size_t>(schedules.size(), problem.group.plain() ? kOffersByEffort.at(problem.request.effort) : 1));
  Recipes recipes;
  for (const Schedule& schedule : schedules)
    recipes.push_back({schedule.name(), [group, schedule] { return std::vector{generate_kernel(*group, schedule)}; }});
  return recipes;
}

}  // namespace stoker::cuda
