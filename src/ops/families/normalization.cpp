// Operators that rescale by statistics. Those are taken in FP32 or wider, whatever "stash_type" would allow.
#include "ir/calls.h"
#include "ops/rows.h"
#include "ops/table.h"

namespace stoker::ops {
namespace {

Expr inverse_deviation(const Expr& variance, double epsilon) { return 1 / apply(Op::sqrt, variance + epsilon); }

double epsilon_of(Node& node) { return node.real("epsilon", 1e-5F); }

Tensor normalized(Node& node, const Tensor& x, int first_axis, bool centred = true) {
  return node.wrap(ir::norm(node.graph(), x.value(), {first_axis, epsilon_of(node), centred}));
}

/// x * scale + shift, where both are indexed by the axes of `x` from 1 on.
Tensor scale_channels(Node& node, const Tensor& x, const Tensor& scale, const Tensor& shift) {
  const Shape channels = part(x.shape(), 1, 1 + scale.rank());
  node.require_shape(scale, channels, "the scale");
  node.require_shape(shift, channels, "the bias");
  return node.map(x.dtype(), x.shape(), [&](const Index& i) {
    const Index channel = part(i, 1, 1 + scale.rank());
    return x(i) * cast(scale(channel), x(i).type()) + cast(shift(channel), x(i).type());
  });
}

Results batch_normalization(Node& node) {
  const bool trains = node.flag("training_mode");
  const double momentum = node.real("momentum", 0.9F);
  Tensor x = node.real_input(0, 1);
  const Shape shape = x.shape();
  if (x.rank() == 1) x = x.reshaped({x.extent(0), 1});
  const Shape channels = node.flag("spatial", true) ? Shape{x.extent(1)} : part(x.shape(), 1);
  const DType wide = ir::arithmetic_type(x.dtype());
  const auto parameter = [&](int position, const Index& c) {
    node.require_shape(node.real_input(position), channels, fmt::format("input {}", position));
    return cast(node.input(position)(c), wide);
  };
  Tensor mean = node.map(wide, channels, [&](const Index& c) { return parameter(3, c); });
  Tensor variance = node.map(wide, channels, [&](const Index& c) { return parameter(4, c); });
  if (trains) {
    std::vector<int> others = wrap_axes(axis_range(0, x.rank()), x.rank());
    std::erase(others, 1);
    const Rows rows(x, others);
    mean = rows.squeeze(rows.mean());
    variance = rows.squeeze(rows.variance(rows.mean()));
  }
  const Tensor scale = node.map(wide, channels, [&](const Index& c) {
    return parameter(1, c) / apply(Op::sqrt, variance(c) + epsilon_of(node));
  });
  const Tensor shift = node.map(wide, channels, [&](const Index& c) { return parameter(2, c) - mean(c) * scale(c); });
  Tensor y = scale_channels(node, x, scale, shift);
  if (y.shape() != shape) y = y.reshaped(shape);
  if (!trains) return y;

  const auto running = [&](int position, const Tensor& latest) {
    const DType dtype = node.input(position).dtype();
    return node.map(dtype, channels, [&](const Index& c) {
      return cast(parameter(position, c) * momentum + latest(c) * (1 - momentum), dtype);
    });
  };
  return {y, running(3, mean), running(4, variance)};
}

Results instance_normalization(Node& node) {
  return scale_channels(node, normalized(node, node.real_input(0, 3), 2), node.real_input(1), node.real_input(2));
}

Results group_normalization(Node& node) {
  node.disregard("stash_type");
  const Tensor x = node.real_input(0, 2);
  const int64_t groups = node.integer("num_groups");
  STOKER_CHECK(groups > 0, "'num_groups' must be positive, but is {}", groups);
  node.require(equal(x.extent(1) % groups, 0),
               fmt::format("{} groups do not divide the channels of {}", groups, x.describe()));
  const Tensor y =
      normalized(node, x.reshaped(join({{x.extent(0), groups, x.extent(1) / groups}, part(x.shape(), 2)})), 2);
  // Opset 18 has a scale and a bias for each group; later ones for each channel.
  if (node.opset() < 21) return scale_channels(node, y, node.real_input(1), node.real_input(2)).reshaped(x.shape());
  return scale_channels(node, y.reshaped(x.shape()), node.real_input(1), node.real_input(2));
}

Results layer_normalization(Node& node) {
  const Tensor x = node.real_input(0);
  const int axis = x.axis(node.integer("axis", -1));
  const DType stash_type = node.dtype("stash_type", DType::f32);
  const Tensor y = normalized(node, x, axis);
  const Tensor scale = node.stretch(node.input(1), x.shape());
  std::optional<Tensor> bias = node.optional_input(2);
  if (bias) bias = node.stretch(*bias, x.shape());
  const Tensor result = node.map(common_type({x, scale, bias.value_or(x)}), x.shape(),
                                 [&](const Index& i) { return bias ? y(i) * scale(i) + (*bias)(i) : y(i) * scale(i); });
  if (node.output_count() == 1) return result;

  const Rows rows(x, wrap_axes(axis_range(axis, x.rank()), x.rank()));
  const Tensor mean = rows.mean();
  const Tensor variance = rows.variance(mean);
  return {result, mean.cast_to(stash_type), rows.statistic(stash_type, [&](const Index& row) {
            return cast(inverse_deviation(variance(row), epsilon_of(node)), stash_type);
          })};
}

Results rms_normalization(Node& node) {
  node.disregard("stash_type");
  const Tensor x = node.real_input(0);
  const Tensor y = normalized(node, x, x.axis(node.integer("axis", -1)), false);
  const Tensor scale = node.stretch(node.real_input(1), x.shape());
  return node.map(scale.dtype(), x.shape(), [&](const Index& i) { return cast(y(i), scale(i).type()) * scale(i); });
}

Results mean_variance_normalization(Node& node) {
  const Tensor x = node.real_input(0);
  const Rows rows(x, wrap_axes(node.integers("axes", Node::Ints{0, 2, 3}), x.rank()));
  const double epsilon = node.real("epsilon", 1e-9F);
  const Tensor mean = rows.mean();
  const Tensor variance = rows.variance(mean);
  return node.map(x.dtype(), x.shape(), [&](const Index& i) {
    return (x(i) - rows.read(mean, i)) / (apply(Op::sqrt, rows.read(variance, i)) + epsilon);
  });
}

Results lp_normalization(Node& node) {
  const Tensor x = node.real_input(0);
  const int64_t p = node.integer("p", 2);
  const Rows rows(x, {x.axis(node.integer("axis", -1))});
  const Tensor lengths = rows.statistic(ir::arithmetic_type(x.dtype()), [&](const Index& row) {
    return lp_root(rows.fold(Op::add, row, [&](const Index& i) { return lp_term(x(i), p); }), p);
  });
  return node.map(x.dtype(), x.shape(), [&](const Index& i) {
    const Expr length = rows.read(lengths, i);
    return select(equal(length, 0), 0, x(i) / length);
  });
}

Results local_response_normalization(Node& node) {
  const Tensor x = node.real_input(0, 2);
  const int64_t size = node.integer("size");
  STOKER_CHECK(size > 0, "'size' must be positive, but is {}", size);
  return node.map(x.dtype(), x.shape(), [&](const Index& i) {
    const Expr first = maximum(i[1] - (size - 1) / 2, 0);
    const Expr end = minimum(i[1] + size / 2 + 1, x.extent(1));
    const Expr energy = sum(minimum(size, x.extent(1)), [&](const Expr& k) {
      return select(less(first + k, end), square(x(with(i, 1, first + k))), 0);
    });
    const Expr base = average(energy, size) * node.real("alpha", 1e-4F) + node.real("bias", 1);
    return x(i) * ir::apply(Op::pow, {base, like(base, -node.real("beta", 0.75F))});
  });
}

}  // namespace

Family normalization_operators() {
  return {
      {"BatchNormalization", batch_normalization},
      {"GroupNormalization", group_normalization},
      {"InstanceNormalization", instance_normalization},
      {"LRN", local_response_normalization},
      {"LayerNormalization", layer_normalization},
      {"LpNormalization", lp_normalization},
      {"MeanVarianceNormalization", mean_variance_normalization},
      {"RMSNormalization", rms_normalization},
  };
}

}  // namespace stoker::ops
