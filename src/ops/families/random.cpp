// Random operators. A number is a hash of a seed and the element's position, so there is no state to keep.
#include <bit>
#include <numbers>

#include "base/hash.h"
#include "ops/compose.h"

namespace stoker::ops {
namespace {

class Generator {
 public:
  /// A node with a seed draws the same numbers in every run. One without takes its seed from the clock.
  Generator(Node& node, const std::optional<int64_t>& seed) {
    if (seed) {
      seed_ = mixed(ir::cast(*seed, DType::u64));
      return;
    }
    const Expr name = static_cast<int64_t>(hash_of(node.source().name).low);
    seed_ = node.wrap(node.graph().add(
                          {.dtype = DType::u64, .operation = ir::Map{mixed(ir::read_clock() + name)}, .stored = true}))
                .item();
  }

  /// Draw number `position`, from 0 up to but not including 1.
  Expr uniform(const Expr& position, DType dtype) const {
    const int digits = dtype == DType::f64 ? 53 : dtype == DType::f16 ? 11 : dtype == DType::bf16 ? 8 : 24;
    const Expr bits = mixed(seed_ + cast(position + 1, DType::u64) * 0x9E3779B97F4A7C15);
    return cast(ir::apply(Op::shift_right, {bits, 64 - digits}), ir::arithmetic_type(dtype)) / (int64_t{1} << digits);
  }

  /// By Box and Muller's transform.
  Expr normal(const Expr& position, DType dtype) const {
    const DType wide = ir::arithmetic_type(dtype);
    const Expr radius = apply(Op::sqrt, apply(Op::log1p, -uniform(2 * position, wide)) * -2);
    return radius * apply(Op::cos, uniform(2 * position + 1, wide) * (2 * std::numbers::pi));
  }

 private:
  /// SplitMix64's finaliser.
  static Expr mixed(const Expr& x) {
    const auto folded = [](const Expr& bits, int shift) {
      return ir::apply(Op::bit_xor, {bits, ir::apply(Op::shift_right, {bits, shift})});
    };
    return folded(folded(folded(x, 30) * 0xBF58476D1CE4E5B9, 27) * 0x94D049BB133111EB, 31);
  }

  Expr seed_;
};

Generator generator_of(Node& node) {
  return {node, node.has("seed") ? std::optional(std::bit_cast<int64_t>(node.real("seed"))) : std::nullopt};
}

using Distribution = Expr (*)(Node&, const Generator&, const Expr& position, DType);

Expr uniform(Node& node, const Generator& generator, const Expr& position, DType dtype) {
  const double low = node.real("low", 0);
  return generator.uniform(position, dtype) * (node.real("high", 1) - low) + low;
}

Expr normal(Node& node, const Generator& generator, const Expr& position, DType dtype) {
  return generator.normal(position, dtype) * node.real("scale", 1) + node.real("mean", 0);
}

Tensor fill(Node& node, Distribution distribution, const Shape& shape, DType fallback) {
  const DType dtype = node.dtype("dtype", fallback);
  STOKER_CHECK(is_real(dtype), "it draws reals, not {}", info(dtype).label);
  const Generator generator = generator_of(node);
  return node.map(dtype, shape,
                  [&](const Index& i) { return distribution(node, generator, flatten(i, shape), dtype); });
}

auto of_shape(Distribution distribution) {
  return [=](Node& node) { return fill(node, distribution, node.shape_list("shape", 0), DType::f32); };
}

auto like_input(Distribution distribution) {
  return [=](Node& node) { return fill(node, distribution, node.input(0).shape(), node.input(0).dtype()); };
}

Results bernoulli(Node& node) {
  const Tensor chances = node.real_input(0);
  const DType dtype = node.dtype("dtype", chances.dtype());
  const Generator generator = generator_of(node);
  return node.map(dtype, chances.shape(), [&](const Index& i) {
    return cast(less(generator.uniform(flatten(i, chances.shape()), chances(i).type()), chances(i)), dtype);
  });
}

/// The class with the greatest logit, once Gumbel noise is added, has exactly the wanted distribution.
Results multinomial(Node& node) {
  const Tensor logits = node.real_input(0);
  const int64_t samples = node.integer("sample_size", 1);
  STOKER_CHECK(logits.rank() == 2 && samples >= 0, "{} samples cannot be drawn from {}", samples, logits.describe());
  const Generator generator = generator_of(node);
  const Shape shape{logits.extent(0), samples, logits.extent(1)};
  const DType wide = ir::arithmetic_type(logits.dtype());
  const Tensor noisy = node.map(wide, shape, [&](const Index& i) {
    const Expr wait = -apply(Op::log1p, -maximum(generator.uniform(flatten(i, shape), wide), ir::real(0x1p-54, wide)));
    return logits({i[0], i[2]}) - apply(Op::log, wait);
  });
  return call(node, "ArgMax", {noisy}, {{"axis", 2}, {"keepdims", 0}}).cast_to(node.dtype("dtype", DType::i32));
}

Results dropout(Node& node) {
  node.disregard("ratio");  // opsets that have it as an attribute have no training mode
  const Tensor x = node.input(0);
  const std::optional<Tensor> stated_ratio = node.optional_input(1);
  const std::optional<Tensor> training = node.optional_input(2);
  const std::optional<int64_t> seed = node.has("seed") ? std::optional(node.integer("seed")) : std::nullopt;
  const DType mask_type = node.opset() < 10 ? x.dtype() : DType::boolean;
  if (!training || training->item().is(0))
    return {x, node.map(mask_type, x.shape(), [&](const Index&) { return ir::constant(1, mask_type); })};

  const Generator generator(node, seed);
  const DType wide = ir::arithmetic_type(x.dtype());
  const Expr ratio = select(training->item(), stated_ratio ? cast(stated_ratio->item(), wide) : ir::real(0.5, wide), 0);
  const Tensor kept = node.map(mask_type, x.shape(), [&](const Index& i) {
    return less_equal(ratio, generator.uniform(flatten(i, x.shape()), wide));
  });
  return {node.map(x.dtype(), x.shape(), [&](const Index& i) { return select(kept(i), x(i) / (1 - ratio), 0); }), kept};
}

}  // namespace

Family random_operators() {
  return {
      {"Bernoulli", bernoulli},
      {"Dropout", dropout},
      {"Multinomial", multinomial},
      {"RandomNormal", of_shape(normal)},
      {"RandomNormalLike", like_input(normal)},
      {"RandomUniform", of_shape(uniform)},
      {"RandomUniformLike", like_input(uniform)},
  };
}

}  // namespace stoker::ops
