#include "cuda/runtime/offers.h"

#include <algorithm>
#include <iterator>

#include "cuda/tactics/families.h"

namespace stoker::cuda {
namespace {

/// Whether a Product has so few multiply-adds, in such short sums, that a tiled kernel's preamble may outlast them.
bool is_tiny(const Problem& problem, const ir::Product& product) {
  const int64_t depth = problem.typical(ir::product(std::span(product.b.shape).subspan(2)));
  return depth <= 2048 && problem.typical(ir::product(problem.group.domain)) * depth <= 4 << 20;
}

}  // namespace

plan::Tactics offer_tactics(const Problem& problem, const std::shared_ptr<Backend>& backend,
                            const LibraryOffer& libraries) {
  const ir::Group& group = problem.group;
  plan::Tactics tactics;
  const auto offer = [&](Recipes recipes) {
    for (Recipe& recipe : recipes) tactics.push_back(recipe_tactic(std::move(recipe), group, backend));
    return !recipes.empty();
  };

  if (const auto* product = group.as<ir::Product>()) {
    const bool hopper =
        problem.request.hopper && problem.target.architecture == 90 && offer(hopper_product_recipes(problem));
    if (libraries) std::ranges::move(libraries(problem, hopper), std::back_inserter(tactics));
    const bool portable = offer(portable_product_recipes(problem));
    // A library may turn out to be missing, so only Stoker's own kernels can stand in for the body.
    if (!(hopper || portable) || is_tiny(problem, *product)) offer(generated_recipes(problem));
  } else if (group.as<ir::FusedAttention>()) {
    if (!offer(attention_recipes(problem))) offer(generated_recipes(problem));
  } else if (group.as<ir::RowSort>()) {
    offer(sort_recipes(problem));
  } else {
    offer(generated_recipes(problem));
  }
  return tactics;
}

}  // namespace stoker::cuda
