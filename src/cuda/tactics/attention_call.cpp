#include "cuda/tactics/attention_call.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cuda/tactics/families.h"

namespace stoker::cuda {
namespace {

constexpr int kGreatestDepth = 256;

bool is_head_size(const ir::Expr& size) {
  return size.integer() && size.bounds().within(8, kGreatestDepth) && ir::divisible(size, 8);
}

/// How many heads of q read each head of k and v.
std::optional<int64_t> sharing_of(const ir::FusedAttention& call) {
  if (call.k.shape[1] != call.v.shape[1]) return {};
  return call.q.shape[1] == call.k.shape[1] ? 1 : (call.q.shape[1] / call.k.shape[1]).integer();
}

/// A lone query's diagonal only shortens the keys, and the heads that share them can then be the rows of one tile.
ir::FusedAttention with_heads_as_rows(ir::FusedAttention call) {
  if (const auto diagonal = std::exchange(call.options.causal, std::nullopt))
    call.k.shape[2] = call.v.shape[2] = ir::minimum(call.k.shape[2], *diagonal + 1);
  const int64_t sharing = *sharing_of(call);
  if (sharing == 1) return call;
  for (ir::View* view : {&call.q, &call.out, call.mask ? &*call.mask : nullptr}) {
    if (view == nullptr) continue;
    view->shape = {view->shape[0], call.k.shape[1], sharing, view->shape[3]};
    view->strides = {view->strides[0], view->strides[1] * sharing, view->strides[1], view->strides[3]};
  }
  return call;
}

}  // namespace

std::optional<AttentionCall> AttentionCall::of(const Problem& problem) {
  const auto* call = problem.group.as<ir::FusedAttention>();
  if (!call || !is_head_size(call->q.shape[3]) || !is_head_size(call->v.shape[3]) || !sharing_of(*call)) return {};
  const DType dtype = problem.group.slots[call->q.slot].dtype;
  if ((dtype == DType::bf16 && !problem.target.has_bf16()) || (dtype == DType::f32 && !problem.target.has_tf32()))
    return {};
  if (!std::isfinite(static_cast<float>(call->options.scale))) return {};
  return AttentionCall(problem.group, call->q.shape[2].is(1) ? with_heads_as_rows(*call) : *call);
}

ir::Expr AttentionCall::tasks(int task_queries) const {
  return call.q.shape[0] * call.q.shape[1] * ir::ceil_div(queries(), task_queries);
}

double AttentionCall::cycles(const Problem& problem, int task_queries, int step_keys,
                             const std::function<double(int64_t, int64_t)>& of_equal_tasks) const {
  const int64_t blocks = problem.typical(tasks(task_queries)), key_count = problem.typical(keys());
  if (!call.options.causal) return of_equal_tasks(blocks, key_count);
  const int64_t rows = problem.typical(queries()), diagonal = problem.typical(*call.options.causal);
  const auto keys_of = [&](int64_t end_row) {
    return divide_up(std::min(key_count, std::min(end_row, rows) + diagonal), step_keys) * step_keys;
  };
  // The mean task's length, as a mixture of the whole numbers of steps on either side of it.
  const double steps = (keys_of(task_queries) + keys_of(rows)) / (2.0 * step_keys);
  const double mean = std::midpoint(of_equal_tasks(blocks, static_cast<int64_t>(std::floor(steps)) * step_keys),
                                    of_equal_tasks(blocks, static_cast<int64_t>(std::ceil(steps)) * step_keys));
  return std::max(mean, of_equal_tasks(1, keys_of(rows)));
}

std::vector<int> AttentionCall::ring_stages(int step_keys) const {
  const int64_t most_keys = keys().bounds().high;
  if (most_keys <= step_keys) return {1};
  return most_keys <= 2 * step_keys ? std::vector{2} : std::vector{2, 3};
}

int AttentionCall::mask_registers(int row_blocks, int key_blocks) const {
  return call.mask ? 4 * key_blocks * (mask_is_per_query() ? 2 * row_blocks : 1) : 0;
}

double AttentionCall::extra_softmax_cycles(int64_t key_count, int step_keys) const {
  const int64_t steps = divide_up(key_count, step_keys);
  const int64_t careful_steps = std::min<int64_t>(steps, key_count % step_keys == 0 && !call.options.causal ? 1 : 2);
  return 24.0 * careful_steps + (call.mask ? 28.0 * steps : 0);
}

bool AttentionCall::has_raw_scores() const {
  return !call.mask && call.options.scale > 1e-6 && call.options.scale < 1e6;
}

bool AttentionCall::mask_is_per_query() const { return call.mask && !call.mask->strides[2].is(0) && !queries().is(1); }

bool AttentionCall::mask_has_pairs() const {
  const auto even = [](const ir::Expr& size) { return ir::divisible(size, 2); };
  const auto& mask = call.mask;
  return mask && mask->strides[3].is(1) && even(keys()) && even(mask->offset) &&
         std::all_of(mask->strides.begin(), mask->strides.end() - 1, even);
}

ConfigStruct AttentionCall::config(int key_blocks, int stages) const {
  return ConfigStruct("Config")
      .type("Element", dtype())
      .type("Result", group.slots[call.out.slot].dtype)
      .type("MaskElement", call.mask ? group.slots[call.mask->slot].dtype : DType::f32)
      .real("kScale", static_cast<float>(call.options.scale))
      .flag("kZeroMaskedRows", call.options.zero_masked_rows)
      .flag("kFullPrecision", needs_full_precision())
      .number("kDepth", depth())
      .number("kValueDepth", value_depth())
      .number("kSharing", *sharing_of(call))
      .flag("kCausal", call.options.causal.has_value())
      .flag("kMasked", call.mask.has_value())
      .flag("kMaskPerQuery", mask_is_per_query())
      .number("kMaskWidth", mask_has_pairs() ? 2 : 1)
      .flag("kRawScores", has_raw_scores())
      .number("kKeyBlocks", key_blocks)
      .number("kStages", stages);
}

std::string AttentionCall::print_operands() const {
  return fmt::format("{{{}, {}, {}, {}, {},\n    {},\n    {},\n    {},\n    {},\n    {}, {}}}",
                     print_int(call.q.shape[0]), print_int(call.q.shape[1]), print_int(queries()), print_int(keys()),
                     print_int(ir::minimum(call.options.causal.value_or(0), keys())), print_view(call.q),
                     print_view(call.k), print_view(call.v), print_view(call.out),
                     call.mask ? print_view(*call.mask) : "{}", call.factor ? print_start(*call.factor) : "nullptr");
}

Recipes attention_recipes(const Problem& problem) {
  const auto attention = AttentionCall::of(problem);
  if (!attention) return {};
  Ranking favourite = portable_attention_recipes(*attention, problem), rival;
  if (problem.request.hopper && problem.target.architecture == 90 && attention->dtype() != DType::f32)
    rival = hopper_attention_recipes(*attention, problem);
  if (!rival.empty() && (favourite.empty() || rival.begin()->first < favourite.begin()->first))
    std::swap(favourite, rival);

  Recipes recipes;
  const int count = tilings_offered(problem.request);
  offer_best(favourite, count, recipes);
  offer_best(rival, (count + 3) / 4, recipes);
  return recipes;
}

}  // namespace stoker::cuda
