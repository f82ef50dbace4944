// Attention, and the position encoding that goes with it.
#include <cmath>
#include <limits>

#include "ir/calls.h"
#include "ops/heads.h"
#include "ops/rows.h"
#include "ops/table.h"

namespace stoker::ops {
namespace {

/// Undoes `split_heads(original)`.
Tensor laid_out_like(const Tensor& x, const Tensor& original) { return original.rank() == 4 ? x : join_heads(x); }

/// Keys or values, each head repeated for the query heads that share it.
Tensor share_heads(Node& node, const Tensor& x, const Expr& heads) {
  if (x.extent(1) == heads) return x;
  node.require(both(less(0, x.extent(1)), equal(heads % x.extent(1), 0)),
               "the key and value heads do not divide the query heads");
  return node.map(x.dtype(), with(x.shape(), 1, heads),
                  [&](const Index& i) { return x(with(i, 1, i[1] / (heads / x.extent(1)))); });
}

Expr minus_infinity(DType dtype) { return ir::constant(-std::numeric_limits<double>::infinity(), dtype); }

/// All that hides keys from queries, as one tensor to add to the scores; nothing if every key is seen.
std::optional<Tensor> additive_mask(Node& node, DType dtype, const Shape& scores, const Expr& past_length) {
  std::optional<Tensor> given = node.optional_input(3);
  const std::optional<Tensor> lengths = node.optional_input(6);
  const int64_t look_back = node.integer("left_window_size", -1);
  const int64_t window_ahead = node.integer("right_window_size", -1);
  const int64_t look_ahead = node.flag("is_causal") ? 0 : window_ahead;
  if (!given && !lengths && look_back < 0 && look_ahead < 0) return std::nullopt;

  if (lengths) node.require_shape(*lengths, {scores[0]}, "'nonpad_kv_seqlen'");
  if (given) {
    // From opset 24, a mask that is too short hides the keys beyond it.
    const bool may_be_short = node.opset() >= 24 && given->rank() > 0;
    given = node.stretch(*given, may_be_short ? with(scores, 3, minimum(given->extent(-1), scores[3])) : scores);
  }
  return node.map(dtype, scores, [&](const Index& i) {
    const Expr& key = i[3];
    const Expr query = i[2] + (lengths ? (*lengths)({i[0]}) - scores[2] : past_length);
    Expr seen = lengths ? less(key, (*lengths)({i[0]})) : ir::truth(true);
    if (look_back >= 0) seen = both(seen, less_equal(query - key, look_back));
    if (look_ahead >= 0) seen = both(seen, less_equal(key - query, look_ahead));
    Expr bias = ir::constant(0, dtype);
    if (given) {
      seen = both(seen, less(key, given->extent(3)));
      bias = given->dtype() == DType::boolean ? select((*given)(i), bias, minus_infinity(dtype))
                                              : cast((*given)(i), bias.type());
    }
    return select(seen, bias, minus_infinity(dtype));
  });
}

/// Attention step by step, for when the scores are capped or wanted. Gives the result, and the stages of the scores
/// in the order of "qk_matmul_output_mode".
std::pair<Tensor, std::vector<Tensor>> spelled_out(Node& node, const Tensor& q, const Tensor& k, const Tensor& v,
                                                   const std::optional<Tensor>& mask, double scale, double cap) {
  const Tensor products = node.matmul(q, k.swapped(2, 3));
  const auto stage = [&](const ir::Graph::Body& body) { return node.map(q.dtype(), products.shape(), body); };
  const Tensor scaled = stage([&](const Index& i) { return products(i) * scale; });
  const Tensor capped =
      cap > 0 ? stage([&](const Index& i) { return apply(Op::tanh, scaled(i) / cap) * cap; }) : scaled;
  const Tensor masked = mask ? stage([&](const Index& i) { return capped(i) + (*mask)(i); }) : capped;
  const Tensor softmax = node.wrap(ir::softmax(node.graph(), masked.value(), 3));
  const Rows rows(masked, {3});
  const Tensor peak = rows.statistic(q.dtype(), [&](const Index& row) { return rows.fold(Op::max, row, masked); });
  const Tensor weights = stage(
      [&](const Index& i) { return select(equal(rows.read(peak, i), minus_infinity(q.dtype())), 0, softmax(i)); });
  return {node.matmul(weights, v), {scaled, capped, masked, weights}};
}

/// The queries and the constant factor of their scores. A factor that depends on a dynamic size goes into the queries.
std::pair<Tensor, double> scaled_queries(Node& node) {
  const Tensor q = split_heads(node, node.real_input(0), "q_num_heads");
  if (node.has("scale")) return {q, node.real("scale")};
  if (const std::optional<int64_t> size = q.extent(3).integer()) return {q, 1 / std::sqrt(*size)};
  const Expr root = apply(Op::sqrt, cast(q.extent(3), ir::arithmetic_type(q.dtype())));
  return {node.map(q.dtype(), q.shape(), [&](const Index& i) { return q(i) / root; }), 1};
}

Results attention(Node& node) {
  node.disregard("softmax_precision");  // it is FP32 or wider
  const auto [q, scale] = scaled_queries(node);
  const auto with_past = [&](int position) {
    const Tensor fresh = split_heads(node, node.input(position), "kv_num_heads");
    const std::optional<Tensor> past = node.optional_input(position + 3);
    return past ? node.concat({*past, fresh}, 2) : fresh;
  };
  const Tensor keys = with_past(1);
  const Tensor values = with_past(2);
  const Tensor k = share_heads(node, keys.cast_to(q.dtype()), q.extent(1));
  const Tensor v = share_heads(node, values.cast_to(q.dtype()), q.extent(1));
  node.require_shape(k, with(q.shape(), 2, k.extent(2)), "the keys");
  node.require_shape(v, with(k.shape(), 3, v.extent(3)), "the values");

  const std::optional<Tensor> past = node.optional_input(4);
  const std::optional<Tensor> mask =
      additive_mask(node, q.dtype(), with(q.shape(), 3, k.extent(2)), past ? past->extent(2) : 0);

  const double cap = node.real("softcap", 0);
  const int64_t shown = node.integer("qk_matmul_output_mode", 0);
  STOKER_CHECK(shown >= 0 && shown <= 3, "'qk_matmul_output_mode' must be from 0 to 3, but is {}", shown);

  if (cap > 0 || node.wants_output(3)) {
    const auto [y, stages] = spelled_out(node, q, k, v, mask, scale, cap);
    return {laid_out_like(y, node.input(0)), keys, values, stages[shown]};
  }
  const ir::Value y = ir::attention(node.graph(), q.value(), k.value(), v.value(), value_of(mask),
                                    {.scale = scale, .zero_masked_rows = mask.has_value()});
  return {laid_out_like(node.wrap(y), node.input(0)), keys, values};
}

Results rotary_embedding(Node& node) {
  const Tensor x = split_heads(node, node.real_input(0), "num_heads");
  const int64_t stated = node.integer("rotary_embedding_dim", 0);
  const Expr pairs = (stated == 0 ? x.extent(3) : stated) / 2;
  node.require(in_range(2 * pairs, x.extent(3) + 1), "'rotary_embedding_dim' does not fit a head");
  const bool interleaved = node.flag("interleaved");
  std::optional<Tensor> positions = node.optional_input(3);
  if (positions) positions = node.stretch(*positions, {x.extent(0), x.extent(2)});

  const auto look_up = [&](const Tensor& table, const Index& i, const Expr& pair) {
    if (!positions) return node.stretch(table, {x.extent(0), x.extent(2), pairs})({i[0], i[2], pair});
    node.require(ir::truth(table.rank() == 2), "with position ids, the caches must have 2 axes");
    node.require(both(less(0, table.extent(0)), less_equal(pairs, table.extent(1))), "the caches are too small");
    return table({confine((*positions)({i[0], i[2]}), table.extent(0)), pair});
  };
  const Tensor y = node.map(common_type({x, node.input(1), node.input(2)}), x.shape(), [&](const Index& i) {
    const Expr pair = interleaved ? i[3] / 2 : i[3] % pairs;
    const Expr half = interleaved ? i[3] % 2 : i[3] / pairs;
    const Expr partner = x(with(i, 3, interleaved ? 2 * pair + 1 - half : (1 - half) * pairs + pair));
    const Expr turned = x(i) * look_up(node.input(1), i, pair) +
                        select(equal(half, 0), -partner, partner) * look_up(node.input(2), i, pair);
    return select(less(i[3], 2 * pairs), turned, x(i));
  });
  return laid_out_like(y, node.input(0));
}

}  // namespace

Family attention_operators() { return {{"Attention", attention}, {"RotaryEmbedding", rotary_embedding}}; }

}  // namespace stoker::ops
