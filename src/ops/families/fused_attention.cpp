// ONNX Runtime's attention operators, in terms of ONNX's Attention. Heads are [batch, heads, tokens, size].
#include <limits>

#include "ops/compose.h"
#include "ops/heads.h"

namespace stoker::ops {
namespace {

Attributes scale_of(Node& node) { return node.real("scale", 0) == 0 ? Attributes{} : hand_on(node, {"scale"}); }

/// Whether a padding mask lets query `i[2]` see key `i[3]`. It holds lengths, or ends and then starts, or a flag for
/// each key, or for each query and key.
Expr is_kept(Node& node, const Tensor& mask, const Shape& scores, const Index& i) {
  if (mask.rank() == 2) return less(0, node.stretch(mask, {scores[0], scores[3]})({i[0], i[3]}));
  if (mask.rank() == 3) return less(0, node.stretch(mask, {scores[0], scores[2], scores[3]})({i[0], i[2], i[3]}));
  const Expr has_starts = equal(mask.count(), 2 * scores[0]);
  node.require(both(ir::truth(mask.rank() == 1), either(has_starts, equal(mask.count(), scores[0]))),
               fmt::format("a mask of {} is not supported for scores of {}", mask.describe(), to_string(scores)));
  return both(less(i[3], mask({i[0]})), less_equal(select(has_starts, mask({scores[0] + i[0]}), 0), i[3]));
}

struct Context {
  std::optional<Tensor> padding;
  std::optional<Tensor> bias;
  std::optional<Tensor> past_keys;
  std::optional<Tensor> past_values;
};

/// The result with its heads joined, and all the keys and values so far.
Results attend(Node& node, const Tensor& q, const Tensor& k, const Tensor& v, const Context& context) {
  const double hidden = node.real("mask_filter_value", -10000);
  std::optional<Tensor> mask = context.bias;
  if (context.padding) {
    const Shape scores = with(q.shape(), 3, k.extent(2) + (context.past_keys ? context.past_keys->extent(2) : 0));
    mask = node.map(q.dtype(), scores, [&](const Index& i) {
      const Expr penalty = select(is_kept(node, *context.padding, scores, i), 0, ir::constant(hidden, q.dtype()));
      return context.bias ? penalty + node.stretch(*context.bias, scores)(i) : penalty;
    });
  }
  Attributes attributes = scale_of(node);
  attributes["is_causal"] = node.integer("unidirectional", 0);
  Results results = call_for(3, node, "Attention", {q, k, v, mask, context.past_keys, context.past_values}, attributes);
  results[0] = join_heads(results[0]);
  return results;
}

Results attention(Node& node) {
  STOKER_CHECK(!node.flag("do_rotary") && !node.flag("past_present_share_buffer"),
               "'do_rotary' and 'past_present_share_buffer' are not supported");
  node.disregard("rotary_embedding_dim");
  const Tensor weights = node.input(1);
  const Tensor projected = node.matmul(node.real_input(0, 3), weights, node.optional_input(2));
  const Exprs widths = node.list("qkv_hidden_sizes", INT32_MAX).value_or(Exprs(3, weights.extent(-1) / 3));
  STOKER_CHECK(widths.size() == 3, "'qkv_hidden_sizes' must have 3 values");
  node.require_equal(widths[0] + widths[1] + widths[2], projected.extent(2),
                     "the widths of the projections and of the weights");
  const auto heads = [&](const Expr& start, const Expr& width) {
    return split_heads(node, projected.sliced(2, start, width), "num_heads");
  };

  // The past keys and values are one tensor.
  const std::optional<Tensor> past = node.optional_input(4);
  if (past)
    node.require(both(ir::truth(past->rank() == 5), equal(past->extent(0), 2)),
                 "'past' must be [2, batch, heads, tokens, size]");
  const auto half = [&](int which) {
    return past ? std::optional(past->sliced(0, which, 1).reshaped(part(past->shape(), 1))) : std::nullopt;
  };
  const Results results =
      attend(node, heads(0, widths[0]), heads(widths[0], widths[1]), heads(widths[0] + widths[1], widths[2]),
             {node.optional_input(3), node.optional_input(5), half(0), half(1)});
  if (!node.wants_output(1)) return results[0];
  const auto stacked = [](const Tensor& x) { return x.reshaped(join({{1}, x.shape()})); };
  return {results[0], node.concat({stacked(results[1]), stacked(results[2])}, 0)};
}

Results multi_head_attention(Node& node) {
  const std::optional<Tensor> bias = node.optional_input(3);
  Expr bias_start = 0;
  std::vector<Tensor> heads;
  for (int which = 0; which < 3; ++which) {
    // Several may be packed into one input, as [batch, tokens, heads, which, size].
    int position = which;
    while (position > 0 && !node.optional_input(position)) --position;
    Tensor x = node.real_input(position, 3);
    if (x.rank() == 5) {
      node.require_equal(x.extent(3), 3 - position, "the tensors that are packed and needed");
      x = x.sliced(3, which - position, 1).reshaped({x.extent(0), x.extent(1), x.extent(2) * x.extent(4)});
    }
    if (bias && x.rank() == 3) {
      node.require(less_equal(bias_start + x.extent(2), bias->count()), "the bias is too short");
      x = call(node, "Add", {x, bias->sliced(0, bias_start, x.extent(2))});
      bias_start = bias_start + x.extent(2);
    }
    heads.push_back(split_heads(node, x, "num_heads"));
  }
  return attend(node, heads[0], heads[1], heads[2],
                {node.optional_input(4), node.optional_input(5), node.optional_input(6), node.optional_input(7)});
}

Tensor rotated(Node& node, const Tensor& heads, const Tensor& cosines, const Tensor& sines, const Tensor& positions,
               bool interleaved) {
  return call(node, "RotaryEmbedding", {heads, cosines, sines, positions},
              {{"interleaved", int64_t{interleaved}},
               {"rotary_embedding_dim", 2 * known(cosines.extent(-1), "the caches' width")}});
}

Results rotary_embedding(Node& node) {
  STOKER_CHECK(node.real("scale", 1) == 1, "a 'scale' other than 1 is not supported");
  node.disregard("is_packed_batching");  // the positions say all that there is to know
  const Tensor x = node.real_input(0, 3);
  const Tensor given = node.input(1);
  const Tensor cosines = node.input(2);
  const int64_t stated_width = node.integer("rotary_embedding_dim", 0);
  const int64_t stated_heads = node.integer("num_heads", 0);
  const Expr pairs = stated_width > 0 ? stated_width / 2 : cosines.extent(-1);
  node.require(less_equal(pairs, cosines.extent(-1)), "the caches are too narrow");
  const Tensor heads =
      x.rank() == 4
          ? x
          : split_heads(node, x,
                        stated_heads > 0 ? stated_heads : known(x.extent(2) / (2 * pairs), "the number of heads"));
  // A single position is that of the first token.
  const Tensor positions = given.rank() == 2 ? given : node.map(DType::i64, {1, heads.extent(2)}, [&](const Index& i) {
    return given.item() + i[1];
  });
  const Tensor y =
      rotated(node, heads, cosines.sliced(1, 0, pairs), node.input(3), positions, node.flag("interleaved"));
  return x.rank() == 4 ? y : join_heads(y);
}

/// Each sequence of the batch has its own length, and its new keys and values follow its own past ones in the cache.
class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(Node& node)
      : node_(node),
        query_(node.real_input(0, 3)),
        last_keys_(node.input(5).reshaped({node.input(5).count()})),
        total_(to_integer(known_item(node.input(6)))) {
    STOKER_CHECK(node.integer("smooth_softmax", 0) <= 0, "'smooth_softmax' is not supported");
    node.require_equal(last_keys_.count(), query_.extent(0), "the batch extents of 'seqlens_k' and of the query");
  }

  Results lower() const {
    const std::vector<Tensor> heads = projections();
    const Tensor keys = cached(positioned(heads[1]), node_.optional_input(3));
    const Tensor values = cached(heads[2], node_.optional_input(4));
    Attributes attributes = scale_of(node_);
    attributes.merge(hand_on(node_, {"softcap"}));
    const Tensor y =
        call(node_, "Attention", {positioned(heads[0]), keys, values, mask(with(heads[0].shape(), 3, keys.extent(2)))},
             attributes);
    return {join_heads(y), keys, values};
  }

 private:
  const Expr& tokens() const { return query_.extent(1); }
  /// A first prompt is padded at its end, and has no past.
  Expr past_length(const Expr& sequence) const {
    return select(equal(tokens(), total_), 0, maximum(last_keys_({sequence}) + 1 - tokens(), 0));
  }

  std::vector<Tensor> projections() const {
    if (node_.optional_input(1))
      return {split_heads(node_, query_, "num_heads"), split_heads(node_, node_.input(1), "kv_num_heads"),
              split_heads(node_, node_.input(2), "kv_num_heads")};
    const int64_t own = node_.integer("num_heads");
    const int64_t shared = node_.integer("kv_num_heads");
    STOKER_CHECK(own > 0 && shared > 0, "the numbers of heads must be positive");
    const Tensor all = split_heads(node_, query_, own + 2 * shared);
    return {all.sliced(1, 0, own), all.sliced(1, own, shared), all.sliced(1, own + shared, shared)};
  }

  Tensor positioned(const Tensor& heads) const {
    const bool interleaved = node_.flag("rotary_interleaved");
    const std::optional<Tensor> cosines = node_.optional_input(7);
    const std::optional<Tensor> sines = node_.optional_input(8);
    const std::optional<Tensor> given = node_.optional_input(9);
    if (!node_.flag("do_rotary")) return heads;
    STOKER_CHECK(cosines && sines, "'do_rotary' needs both caches");
    const Tensor positions = given ? *given : node_.map(DType::i64, part(query_.shape(), 0, 2), [&](const Index& i) {
      return past_length(i[0]) + i[1];
    });
    return rotated(node_, heads, *cosines, *sines, positions, interleaved);
  }

  Tensor cached(const Tensor& fresh, const std::optional<Tensor>& past) const {
    const Expr held = past ? past->extent(2) : 0;
    if (past) node_.require_shape(*past, with(fresh.shape(), 2, held), "the past keys and values");
    const Expr length = maximum(held, total_);
    return node_.map(common_type({fresh, past.value_or(fresh)}), with(fresh.shape(), 2, length), [&](const Index& i) {
      const Expr token = i[2] - past_length(i[0]);
      const Expr earlier = past ? select(both(less(token, 0), less(i[2], held)), (*past)(i), 0) : 0;
      return select(in_range(token, tokens()), fresh(with(i, 2, token)), earlier);
    });
  }

  Tensor mask(const Shape& scores) const {
    const bool causal = node_.flag("causal", true);
    const int64_t window = node_.integer("local_window_size", -1);
    std::optional<Tensor> bias = node_.optional_input(10);
    if (bias) bias = node_.stretch(*bias, with(scores, 3, bias->extent(-1)));
    return node_.map(query_.dtype(), scores, [&](const Index& i) {
      const Expr distance = past_length(i[0]) + i[2] - i[3];
      Expr seen = less_equal(i[3], last_keys_({i[0]}));
      if (causal) seen = both(seen, less_equal(0, distance));
      if (window >= 0) seen = both(seen, less(distance, window));
      if (bias) seen = both(seen, less(i[3], bias->extent(3)));
      return select(seen, bias ? (*bias)(i) : 0,
                    ir::constant(-std::numeric_limits<double>::infinity(), query_.dtype()));
    });
  }

  Node& node_;
  Tensor query_;
  Tensor last_keys_;
  Expr total_;
};

}  // namespace

Family fused_attention_operators() {
  return {
      {"Attention", attention, kMicrosoftDomain},
      {"GroupQueryAttention", [](Node& node) { return GroupQueryAttention(node).lower(); }, kMicrosoftDomain},
      {"MultiHeadAttention", multi_head_attention, kMicrosoftDomain},
      {"RotaryEmbedding", rotary_embedding, kMicrosoftDomain},
  };
}

}  // namespace stoker::ops
