#include "cuda/libraries/libraries.h"

#include "cuda/runtime/offers.h"

namespace stoker::cuda {

plan::Tactics Libraries::tactics(const Problem& problem, bool has_hopper_kernels) const {
  // Starting a library slows both building and loading, so beside the Hopper kernels it must have a chance to win.
  constexpr int64_t kLargeProduct = int64_t{1} << 31;
  const bool try_all = !has_hopper_kernels || problem.request.effort >= 4;
  plan::Tactics tactics;
  if (problem.request.cublas_lt && (try_all || multiply_adds(problem) >= kLargeProduct))
    for (LibraryCall& call : cublas_lt_.calls(problem))
      if (try_all || !call.stores.helper || call.stores.helper_goes_first)
        tactics.push_back(library_tactic(std::move(call), problem, backend_));
  if (problem.request.cudnn && try_all)
    for (LibraryCall& call : cudnn_.calls(problem))
      tactics.push_back(library_tactic(std::move(call), problem, backend_));
  return tactics;
}

}  // namespace stoker::cuda
