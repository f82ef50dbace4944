// Operators that carry a state along a sequence.

#include <deque>

#include "ops/compose.h"
#include "ops/heads.h"
#include "ops/loop.h"

namespace stoker::ops {
namespace {

using Activation = std::function<Tensor(const Tensor&)>;

/// The functions of all directions, in order. Each takes its parameters from the front of the two lists.
std::vector<Activation> activations_of(Node& node, const std::vector<std::string>& defaults, int directions) {
  const auto listed = [&](const std::string& name) {
    const std::vector<float> values = node.has(name) ? node.reals(name) : std::vector<float>{};
    return std::deque(values.begin(), values.end());
  };
  std::map<std::string, std::deque<float>> parameters{{"alpha", listed("activation_alpha")},
                                                      {"beta", listed("activation_beta")}};
  const std::map<std::string, std::vector<std::string>> known_functions{{"Affine", {"alpha", "beta"}},
                                                                        {"Elu", {"alpha"}},
                                                                        {"HardSigmoid", {"alpha", "beta"}},
                                                                        {"LeakyRelu", {"alpha"}},
                                                                        {"Relu", {}},
                                                                        {"ScaledTanh", {"alpha", "beta"}},
                                                                        {"Sigmoid", {}},
                                                                        {"Softplus", {}},
                                                                        {"Softsign", {}},
                                                                        {"Tanh", {}},
                                                                        {"ThresholdedRelu", {"alpha"}}};

  std::vector<std::string> names = node.has("activations") ? node.texts("activations") : defaults;
  if (!node.has("activations") && directions == 2) names.insert(names.end(), defaults.begin(), defaults.end());
  STOKER_CHECK(names.size() >= directions * defaults.size(), "it needs {} activations, but has {}",
               directions * defaults.size(), names.size());
  std::vector<Activation> functions;
  for (const std::string& name : names) {
    STOKER_CHECK(known_functions.contains(name), "the activation '{}' is unknown", name);
    Attributes attributes;
    for (const std::string& parameter : known_functions.at(name)) {
      if (parameters[parameter].empty()) continue;
      attributes[parameter] = parameters[parameter].front();
      parameters[parameter].pop_front();
    }
    if (find_operator("", name) != nullptr) {
      functions.emplace_back([&node, name, attributes](const Tensor& x) { return call(node, name, {x}, attributes); });
      continue;
    }
    STOKER_CHECK(attributes.size() == 2, "the activation {} needs an alpha and a beta", name);
    functions.emplace_back([&node, name, alpha = std::get<float>(attributes["alpha"]),
                            beta = std::get<float>(attributes["beta"])](const Tensor& x) {
      return node.map(x.dtype(), x.shape(), [&](const Index& i) {
        return name == "Affine" ? x(i) * alpha + beta : apply(Op::tanh, x(i) * beta) * alpha;
      });
    });
  }
  return functions;
}

/// One direction of a recurrent layer, as its cell sees it. A state is [batch, hidden].
struct Direction {
  Node& node;
  int number;
  Shape state;
  Tensor weights;  ///< [hidden, gates * hidden], of the previous output.
  Tensor bias;     ///< That goes with them.
  std::span<const Activation> activations;

  /// The previous output's contribution to some gates.
  Tensor recur(const Tensor& h, int first_gate, int gates) const {
    return node.matmul(h, weights.sliced(1, first_gate * state[1], gates * state[1]),
                       bias.sliced(0, first_gate * state[1], gates * state[1]));
  }
  /// Where element `i` of a state lies among the gates.
  Index at(int gate, const Index& i) const { return {i[0], gate * state[1] + i[1]}; }
  Tensor map(const ir::Graph::Body& body) const { return node.map(weights.dtype(), state, body); }
  Tensor gate(int activation, const ir::Graph::Body& total) const {
    return activations[activation](map([&](const Index& i) {
      if (!node.has("clip")) return total(i);
      const Expr limit = ir::constant(node.real("clip"), weights.dtype());
      return clamp(total(i), -limit, limit);
    }));
  }
};

using States = std::vector<Tensor>;

struct Cell {
  int gates;
  int states;
  std::vector<std::string> activations;
  /// The next states, the output first. `x` is the input's contribution to the gates.
  States (*step)(const Direction&, const Tensor& x, const States&);
};

States plain_step(const Direction& layer, const Tensor& x, const States& states) {
  const Tensor h = layer.recur(states[0], 0, 1);
  return {layer.gate(0, [&](const Index& i) { return x(i) + h(i); })};
}

States gru_step(const Direction& layer, const Tensor& x, const States& states) {
  const bool resets_late = layer.node.flag("linear_before_reset");
  const Tensor h = layer.recur(states[0], 0, resets_late ? 3 : 2);
  const Tensor update = layer.gate(0, [&](const Index& i) { return x(i) + h(i); });
  const Tensor reset = layer.gate(0, [&](const Index& i) { return x(layer.at(1, i)) + h(layer.at(1, i)); });
  const Tensor recalled = resets_late ? layer.map([&](const Index& i) { return reset(i) * h(layer.at(2, i)); })
                                      : layer.recur(call(layer.node, "Mul", {reset, states[0]}), 2, 1);
  const Tensor fresh = layer.gate(1, [&](const Index& i) { return x(layer.at(2, i)) + recalled(i); });
  return {layer.map([&](const Index& i) { return (1 - update(i)) * fresh(i) + update(i) * states[0](i); })};
}

States lstm_step(const Direction& layer, const Tensor& x, const States& states) {
  enum Gate { kInput, kOutput, kForget, kFresh };
  Node& node = layer.node;
  const std::optional<Tensor> peepholes = node.optional_input(7);
  if (peepholes) node.require_shape(*peepholes, {node.input(1).extent(0), 3 * layer.state[1]}, "'P'");
  const Tensor h = layer.recur(states[0], 0, 4);
  const auto gate = [&](Gate which, const Tensor& cell) {
    return layer.gate(which == kFresh ? 1 : 0, [&](const Index& i) {
      const Index place = layer.at(which, i);
      return x(place) + h(place) +
             (peepholes && which != kFresh ? (*peepholes)({layer.number, place[1]}) * cell(i) : 0);
    });
  };
  const Tensor input = gate(kInput, states[1]);
  const Tensor forget =
      node.flag("input_forget") ? layer.map([&](const Index& i) { return 1 - input(i); }) : gate(kForget, states[1]);
  const Tensor fresh = gate(kFresh, states[1]);
  const Tensor cell = layer.map([&](const Index& i) { return forget(i) * states[1](i) + input(i) * fresh(i); });
  return {call(node, "Mul", {gate(kOutput, cell), layer.activations[2](cell)}), cell};
}

class RecurrentLayer {
 public:
  RecurrentLayer(Node& node, const Cell& cell)
      : node_(node),
        cell_(cell),
        batch_first_(node.flag("layout")),
        direction_(node.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        x_(relaid(node.real_input(0, 3))),
        lengths_(node.optional_input(4)),
        state_{x_.extent(1), node.input(2).extent(-1)},
        activations_(activations_of(node, cell.activations, directions_)) {
    const Expr width = cell.gates * state_[1];
    if (node.has("hidden_size"))
      node.require_equal(node.integer("hidden_size"), state_[1], "'hidden_size' and the width of 'R'");
    node.require_shape(node.input(1), {directions_, width, x_.extent(2)}, "'W'");
    node.require_shape(node.input(2), {directions_, width, state_[1]}, "'R'");
    if (const auto bias = node.optional_input(3)) node.require_shape(*bias, {directions_, 2 * width}, "'B'");
    if (lengths_) node.require_shape(*lengths_, {state_[0]}, "'sequence_lens'");
  }

  Results lower() const {
    std::vector<std::vector<Tensor>> parts(1 + cell_.states);
    for (int number = 0; number < directions_; ++number)
      for (int output = 0; const Tensor& part : run(number)) parts[output++].push_back(part);
    const Tensor y = stack(node_, parts[0], 1);
    Results results{batch_first_ ? y.transposed(std::vector<int64_t>{2, 0, 1, 3}) : y};
    for (int state = 0; state < cell_.states; ++state) results.push_back(relaid(stack(node_, parts[1 + state], 0)));
    return results;
  }

 private:
  /// From the node's layout to the one with the batch second, or back.
  Tensor relaid(const Tensor& x) const { return batch_first_ ? x.swapped(0, 1) : x; }

  static Tensor share_of(int number, const Tensor& x) { return x.sliced(0, number, 1).reshaped(part(x.shape(), 1)); }

  Tensor given_or_zeros(int position, int number, const Shape& shape) const {
    const std::optional<Tensor> given = node_.optional_input(position);
    if (!given) return node_.map(x_.dtype(), shape, [&](const Index&) { return ir::constant(0, x_.dtype()); });
    const Tensor laid = shape.size() == 2 ? relaid(*given) : *given;
    node_.require_shape(laid, join({{directions_}, shape}), fmt::format("input {}", position));
    return share_of(number, laid);
  }

  /// The output at each time, and then the last states.
  std::vector<Tensor> run(int number) const {
    const Expr width = cell_.gates * state_[1];
    const Tensor biases = given_or_zeros(3, number, {2 * width});
    const Direction layer{node_,
                          number,
                          state_,
                          share_of(number, node_.input(2)).swapped(0, 1),
                          biases.sliced(0, width, width),
                          std::span(activations_).subspan(number * cell_.activations.size())};
    // The inputs' part needs no state, so one product serves all steps.
    const Tensor inputs = node_.matmul(x_, share_of(number, node_.input(1)).swapped(0, 1), biases.sliced(0, 0, width));

    const Expr& steps = x_.extent(0);
    const auto length = [&](const Expr& sequence) {
      return lengths_ ? clamp((*lengths_)({sequence}), 0, steps) : steps;
    };
    // It also turns a time into its step.
    const auto time_of = [&](const Expr& step, const Expr& sequence) {
      return clamp(direction_ == "reverse" || number == 1 ? length(sequence) - 1 - step : step, 0, steps - 1);
    };
    Items initial;
    for (int state = 0; state < cell_.states; ++state) initial.emplace_back(given_or_zeros(5 + state, number, state_));

    std::vector<Tensor> results =
        loop(node_, steps, initial, [&](const Expr& step, const Items& carried) {
          const States before = carried.tensors();
          const Tensor x = node_.map(x_.dtype(), {state_[0], width}, [&](const Index& i) {
            return inputs({time_of(step, i[0]), i[0], i[1]});
          });
          States after = cell_.step(layer, x, before);
          for (size_t k = 0; lengths_ && k < after.size(); ++k)
            after[k] =
                layer.map([&](const Index& i) { return select(less(step, length(i[0])), after[k](i), before[k](i)); });
          return Iteration{after, {after[0]}};
        }).tensors();

    const Tensor by_step = results.back();
    results.pop_back();
    results.insert(results.begin(), node_.map(x_.dtype(), join({{steps}, state_}), [&](const Index& i) {
      return select(less(i[0], length(i[1])), by_step(with(i, 0, time_of(i[0], i[1]))), 0);
    }));
    return results;
  }

  Node& node_;
  const Cell& cell_;
  bool batch_first_;
  std::string_view direction_;
  int directions_;
  Tensor x_;
  std::optional<Tensor> lengths_;
  Shape state_;
  std::vector<Activation> activations_;
};

auto recurrent(const Cell& cell) {
  return [cell](Node& node) { return RecurrentLayer(node, cell).lower(); };
}

/// The state is [batch, heads, key size, value size], and all arithmetic is in FP32.
Results linear_attention(Node& node) {
  node.disregard("chunk_size");  // a hint
  const std::string_view rule = node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const Tensor q = split_heads(node, node.real_input(0), node.integer("q_num_heads")).cast_to(DType::f32);
  const Tensor k = split_heads(node, node.real_input(1), node.integer("kv_num_heads")).cast_to(DType::f32);
  const int64_t heads =
      node.integer("v_num_heads", 0) != 0 ? node.integer("v_num_heads") : node.integer("kv_num_heads");
  const Tensor v = split_heads(node, node.real_input(2), heads).cast_to(DType::f32);
  const Expr output_heads = maximum(q.extent(1), heads);
  node.require(equal(output_heads % heads + heads % k.extent(1) + output_heads % q.extent(1), 0),
               "the numbers of heads do not divide each other");
  node.require_shape(k, with(q.shape(), 1, k.extent(1)), "the keys");
  node.require_shape(v, {q.extent(0), heads, q.extent(2), v.extent(3)}, "the values");
  const Shape shape{q.extent(0), heads, k.extent(3), v.extent(3)};

  std::optional<Tensor> decay;
  std::optional<Tensor> rate;
  if (rule.starts_with("gated"))
    decay = node.stretch(split_heads(node, node.real_input(4), heads), with(k.shape(), 1, heads));
  if (rule.ends_with("delta")) rate = node.stretch(node.real_input(5), {q.extent(0), q.extent(2), heads});
  const std::optional<Tensor> past = node.optional_input(3);
  if (past) node.require_shape(*past, shape, "'past_state'");
  const Tensor initial =
      node.map(DType::f32, shape, [&](const Index& i) { return past ? to_real((*past)(i)) : ir::real(0); });
  const Expr scale =
      node.real("scale", 0) != 0 ? ir::real(node.real("scale")) : 1 / apply(Op::sqrt, to_real(k.extent(3)));

  const std::vector<Tensor> results =
      loop(node, q.extent(2), initial, [&](const Expr& step, const Items& carried) {
        const Expr t = clamp(step, 0, q.extent(2) - 1);
        const Tensor& before = as_tensor(carried[0]);
        const auto key = [&](const Index& i, const Expr& d) { return k({i[0], i[1] / (heads / k.extent(1)), t, d}); };
        const Tensor faded = !decay ? before : node.map(DType::f32, shape, [&](const Index& i) {
          return before(i) * apply(Op::exp, to_real((*decay)({i[0], i[1], t, i[2]})));
        });
        const Tensor news = node.map(DType::f32, {shape[0], heads, shape[3]}, [&](const Index& i) {
          const Expr value = v({i[0], i[1], t, i[2]});
          if (!rate) return value;
          const Expr expected = sum(shape[2], [&](const Expr& d) { return faded({i[0], i[1], d, i[2]}) * key(i, d); });
          return to_real((*rate)({i[0], t, i[1]})) * (value - expected);
        });
        const Tensor after = node.map(DType::f32, shape, [&](const Index& i) {
          return faded(i) + key(i, i[2]) * news({i[0], i[1], i[3]});
        });
        const Tensor output = node.map(DType::f32, {shape[0], output_heads, shape[3]}, [&](const Index& i) {
          return scale * sum(shape[2], [&](const Expr& d) {
                   return q({i[0], i[1] / (output_heads / q.extent(1)), t, d}) *
                          after({i[0], i[1] / (output_heads / heads), d, i[2]});
                 });
        });
        return Iteration{after, node.wants_output(2) ? std::vector{output, after} : std::vector{output}};
      }).tensors();

  const DType state_type = past.value_or(node.input(0)).dtype();
  Results outputs{join_heads(results[1].swapped(0, 1).swapped(1, 2)).cast_to(node.input(0).dtype()),
                  results[0].cast_to(state_type)};
  if (node.wants_output(2)) outputs.push_back(results[2].swapped(0, 1).cast_to(state_type));
  return outputs;
}

/// Each pass doubles the stretch that an element has summed. No common offset would keep every prefix from vanishing.
Results log_cum_sum_exp(Node& node) {
  const Tensor x = node.real_input(0);
  const int axis = x.axis(node.integer("axis", 0));
  Tensor y = x;
  const Index i = ir::indices_of(x.shape());
  for (int64_t distance = 1; distance < std::min(x.extent(axis).bounds().high, INT64_MAX / 2); distance *= 2) {
    const Expr earlier = y(with(i, axis, maximum(i[axis] - distance, 0)));
    // Equal infinities have no difference.
    const Expr gap = select(equal(earlier, y(i)), 0, apply(Op::abs, earlier - y(i)));
    const Expr total =
        select(less(i[axis], distance), y(i), maximum(earlier, y(i)) + apply(Op::log1p, apply(Op::exp, -gap)));
    // The code of fused passes would grow exponentially.
    y = node.wrap(
        node.graph().add({.dtype = total.type(), .shape = x.shape(), .operation = ir::Map{total}, .stored = true}));
  }
  return y.cast_to(x.dtype());
}

}  // namespace

Family recurrent_operators() {
  return {
      {"GRU", recurrent({3, 1, {"Sigmoid", "Tanh"}, gru_step})},
      {"LSTM", recurrent({4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step})},
      {"LinearAttention", linear_attention},
      {"LogCumSumExp", log_cum_sum_exp},
      {"RNN", recurrent({1, 1, {"Tanh"}, plain_step})},
  };
}

}  // namespace stoker::ops
