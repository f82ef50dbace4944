// Fourier transforms. A complex tensor has a last axis of two: the real and the imaginary part.
#include <numbers>

#include "ops/table.h"

namespace stoker::ops {
namespace {

constexpr int64_t kLargestRadix = 16;

/// The radices of a transform's stages. A length that is not known yet takes one stage, and quadratic time.
Shape radices_of(const Expr& length) {
  if (!length.integer()) return {length};
  Shape radices;
  int64_t rest = *length.integer();
  for (int64_t radix = kLargestRadix; radix > 1; --radix)
    for (; rest % radix == 0; rest /= radix) radices.emplace_back(radix);
  for (int64_t radix = kLargestRadix + 1; radix * radix <= rest; ++radix)
    for (; rest % radix == 0; rest /= radix) radices.emplace_back(radix);
  if (rest > 1) radices.emplace_back(rest);
  return radices;
}

/// The transform of each row of x[row, length, 2], unscaled, in Stockham's order: after each stage, [row, k, j] is
/// frequency k of the samples j, j + stride, j + 2 * stride and so on.
Tensor transform(Node& node, const Tensor& x, bool inverse) {
  const Expr& rows = x.extent(0);
  const Expr& length = x.extent(1);
  const Tensor roots = node.map(x.dtype(), {length, 2}, [&](const Index& i) {
    const Expr angle = cast(i[0], DType::f64) * (2 * std::numbers::pi * (inverse ? 1 : -1)) / cast(length, DType::f64);
    return cast(select(equal(i[1], 0), apply(Op::cos, angle), apply(Op::sin, angle)), x.dtype());
  });
  Tensor y = x.reshaped({rows, 1, length, 2});
  for (const Expr& radix : radices_of(length)) {
    const Expr known_frequencies = y.extent(1);
    const Expr frequencies = known_frequencies * radix;
    const Expr stride = radix == y.extent(2) ? 1 : y.extent(2) / radix;
    y = node.map(x.dtype(), {rows, frequencies, stride, 2}, [&](const Index& i) {
      return sum(radix, [&](const Expr& branch) {
        const auto value = [&](const Expr& side) {
          return y({i[0], i[1] % known_frequencies, i[2] + stride * branch, side});
        };
        const auto root = [&](int side) { return roots({i[1] * branch % frequencies * stride, side}); };
        return value(i[3]) * root(0) + value(1 - i[3]) * select(equal(i[3], 0), -root(1), root(1));
      });
    });
  }
  return y.reshaped(x.shape());
}

/// A real signal has a last axis of one.
Tensor signal_input(Node& node) {
  const Tensor x = node.real_input(0, 2);
  node.require(in_range(x.extent(-1) - 1, 2), fmt::format("the last axis of {} must be 1 or 2", x.describe()));
  return x;
}

Expr side_of(const Tensor& signal, const Index& i) { return select(less(i.back(), signal.extent(-1)), signal(i), 0); }

/// The transform along the last axis but one of what `sample` describes.
Tensor spectrum(Node& node, const Shape& rows, const Expr& length, bool inverse, const ir::Graph::Body& sample) {
  node.require(less(0, length), "the length of a transform must be positive");
  const Shape shape = join({rows, {length, 2}});
  const Tensor samples = node.map(ir::arithmetic_type(node.input(0).dtype()), shape, sample);
  return transform(node, samples.reshaped({product(rows), length, 2}), inverse).reshaped(shape);
}

Expr size_input(Node& node, int position) { return to_integer(known_item(node.input(position))); }

Results dft(Node& node) {
  const Tensor given = signal_input(node);
  const bool inverse = node.flag("inverse");
  const bool one_sided = node.flag("onesided");
  const int axis = given.axis(node.opset() < 20        ? node.integer("axis", 1)
                              : node.optional_input(2) ? known(known_item(node.input(2)), "the axis")
                                                       : -2);
  STOKER_CHECK(axis != given.rank() - 1, "the last axis holds the parts of a number, and cannot be transformed");
  const Tensor x = given.swapped(axis, -2);
  const int last = x.rank() - 2;
  const Expr& count = x.extent(last);
  const bool to_reals = inverse && one_sided;
  const Expr length = node.optional_input(1) ? size_input(node, 1) : to_reals ? 2 * (count - 1) : count;
  const Shape rows = part(x.shape(), 0, last);

  const Tensor y = spectrum(node, rows, length, inverse, [&](const Index& i) {
    // The half that a one-sided spectrum leaves out holds the conjugates of the other.
    const Expr mirrored = both(ir::truth(to_reals), less(length / 2, i[last]));
    const Expr source = select(mirrored, length - i[last], i[last]);
    const Expr value = select(less(source, count), side_of(x, with(i, last, source)), 0);
    return select(both(mirrored, equal(i.back(), 1)), -value, value);
  });
  const Shape shape = join({rows, {one_sided && !inverse ? length / 2 + 1 : length, to_reals ? 1 : 2}});
  return node.map(x.dtype(), shape, [&](const Index& i) { return inverse ? average(y(i), length) : y(i); })
      .swapped(axis, -2);
}

Results stft(Node& node) {
  const Tensor x = signal_input(node);
  STOKER_CHECK(x.rank() == 3, "the signal must be [batch, samples, 1 or 2], but is {}", x.describe());
  const Expr step = size_input(node, 1);
  const std::optional<Tensor> window = node.optional_input(2);
  const Expr length = node.optional_input(3) ? size_input(node, 3) : window ? window->count() : x.extent(1);
  if (window) node.require_shape(*window, {length}, "the window");
  node.require(less(0, step), "'frame_step' must be positive");
  node.require(less_equal(length, x.extent(1)), "the signal is shorter than a frame");
  const Shape frames{x.extent(0), (x.extent(1) - length) / step + 1};
  const Tensor y = spectrum(node, frames, length, false, [&](const Index& i) {
    const Expr value = side_of(x, {i[0], i[1] * step + i[2], i[3]});
    return window ? value * (*window)({i[2]}) : value;
  });
  return y.sliced(2, 0, node.flag("onesided", true) ? length / 2 + 1 : length).cast_to(x.dtype());
}

Results mel_weight_matrix(Node& node) {
  const Expr bands = size_input(node, 0);
  const Expr length = size_input(node, 1);
  node.require(both(less_equal(0, bands), less_equal(0, length)), "a size is negative");
  const auto wide = [](const Expr& x) { return cast(x, DType::f64); };
  // Mels, but for a constant factor that cancels.
  const auto pitch = [&](int position) { return apply(Op::log1p, wide(node.input(position).item()) / 700); };
  const Tensor corners = node.map(DType::f64, {bands + 2}, [&](const Index& i) {
    const Expr hertz = (apply(Op::exp, pitch(3) + wide(i[0]) * (pitch(4) - pitch(3)) / wide(bands + 2)) - 1) * 700;
    return apply(Op::floor, wide(length + 1) * hertz / wide(node.input(2).item()));
  });
  const DType dtype = node.dtype("output_datatype", DType::f32);
  return node.map(dtype, {length / 2 + 1, bands}, [&](const Index& i) {
    const Expr bin = wide(i[0]);
    const Expr peak = corners({i[1] + 1});
    const Expr foot = select(less(bin, peak), corners({i[1]}), corners({i[1] + 2}));
    return cast(select(equal(bin, peak), 1, select(equal(peak, foot), 0, maximum((bin - foot) / (peak - foot), 0))),
                dtype);
  });
}

}  // namespace

Family signal_operators() { return {{"DFT", dft}, {"MelWeightMatrix", mel_weight_matrix}, {"STFT", stft}}; }

}  // namespace stoker::ops
