#include "cuda/runtime/offers.h"

#include <algorithm>
#include <iterator>

#include "cuda/runtime/unpacking.h"
#include "cuda/tactics/families.h"

namespace stoker::cuda {
namespace {

// With more rows, unpacking the weights for each tile of them should cost more than a pass of its own.
constexpr int64_t kMostRowsUnpackedInside = 256;
// The kernel for few rows is quick to start, and the Hopper kernel streams weights faster.
constexpr int64_t kMostWeightsThatStartEarly = 8 << 20;

int64_t depth_of(const Problem& problem) {
  return problem.typical(ir::product(std::span(problem.group.as<ir::Product>()->b.shape).subspan(2)));
}

/// Whether a Product has so few multiply-adds, in such short sums, that a tiled kernel's preamble may outlast them.
bool is_tiny(const Problem& problem) { return depth_of(problem) <= 2048 && multiply_adds(problem) <= 4 << 20; }

}  // namespace

int64_t multiply_adds(const Problem& problem) {
  return problem.typical(ir::product(problem.group.domain)) * depth_of(problem);
}

plan::Tactics offer_tactics(const Problem& problem, const std::shared_ptr<Backend>& backend,
                            const LibraryOffer& libraries) {
  const ir::Group& group = problem.group;
  plan::Tactics tactics;
  const auto offer = [&](Recipes recipes, bool last_resort = false) {
    for (Recipe& recipe : recipes) tactics.push_back(recipe_tactic(std::move(recipe), group, backend, last_resort));
    return !recipes.empty();
  };

  if (const auto* product = group.as<ir::Product>(); product && product->packing) {
    const auto offer_unpacking = [&] {
      const auto of_step = [&](const ir::Group& step) {
        return offer_tactics({step, problem.target, problem.request}, backend);
      };
      std::ranges::move(unpacking_tactics(group, of_step), std::back_inserter(tactics));
    };
    const int64_t rows = problem.typical(group.domain[1]);
    if (rows > kMostRowsUnpackedInside) offer_unpacking();
    offer(few_rows_product_recipes(problem));
    offer(portable_product_recipes(problem));
    if (rows > kMostRowsUnpackedInside / 8 && rows <= kMostRowsUnpackedInside) offer_unpacking();
    offer(generated_recipes(problem), /*last_resort=*/true);
  } else if (product) {
    const bool tiny = is_tiny(problem);
    const bool few_rows_lead = depth_of(problem) * problem.typical(group.domain[2]) <= kMostWeightsThatStartEarly;
    if (few_rows_lead) offer(few_rows_product_recipes(problem));
    const bool hopper =
        problem.request.hopper && problem.target.architecture == 90 && offer(hopper_product_recipes(problem));
    if (!few_rows_lead) offer(few_rows_product_recipes(problem));
    const auto offer_libraries = [&] {
      if (libraries) std::ranges::move(libraries(problem, hopper), std::back_inserter(tactics));
    };
    if (!tiny) offer_libraries();
    const bool portable = offer(portable_product_recipes(problem), hopper && problem.request.effort < 5);
    offer(generated_recipes(problem), (hopper || portable) && !tiny);
    if (tiny && problem.request.effort >= 4) offer_libraries();
  } else if (group.as<ir::FusedAttention>()) {
    const bool fused = offer(attention_recipes(problem));
    offer(generated_recipes(problem), fused);
  } else if (group.as<ir::RowSort>()) {
    offer(sort_recipes(problem));
  } else if (group.as<ir::RowSuppression>()) {
    offer(suppression_recipes(problem));
  } else {
    offer(generated_recipes(problem));
  }
  return tactics;
}

}  // namespace stoker::cuda
