// Codes of a few bits, packed into words.
#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "ops/compose.h"

namespace stoker::ops {
namespace {

Expr bit_or(const Expr& a, const Expr& b) { return ir::apply(Op::bit_or, {a, b}); }

/// A non-negative `x`, moved up by `distance` bits, or down if that is negative.
Expr moved(const Expr& x, const Expr& distance) {
  return bit_or(ir::apply(Op::shift_left, {x, distance}), ir::apply(Op::shift_right, {x, -distance}));
}

/// Bits `position * width` onwards of a stream that is made of fields of another width.
Expr regrouped(const Expr& position, int width, int field_width, const Expr& field_count,
               const std::function<Expr(const Expr&)>& field) {
  const Expr first = position * width / field_width;
  return bits_of(sum((width + field_width - 2) / field_width + 1,
                     [&](const Expr& k) {
                       return select(less(first + k, field_count),
                                     moved(field(first + k), (first + k) * field_width - position * width), 0);
                     }),
                 0, width);
}

/// Groups of `size` codes are the digits of numbers, which take `width` bits each.
struct Grouping {
  explicit Grouping(Node& node) {
    const bool by_bits = node.has("bits");
    radix = by_bits ? int64_t{1} << std::clamp<int64_t>(node.integer("bits"), 0, 9) : node.integer("radix");
    size = by_bits ? 1 : node.integer("group_size");
    STOKER_CHECK(radix >= 2 && radix <= 256 && size > 0,
                 "codes must have from 2 to 256 values, in groups of at least 1");
    int64_t values = 1;
    for (int64_t digit = 0; digit < size; ++digit)
      STOKER_CHECK(!__builtin_mul_overflow(values, radix, &values), "a group of {} codes does not fit 63 bits", size);
    width = static_cast<int>(std::bit_width(static_cast<uint64_t>(values - 1)));
  }

  Expr weight(const Expr& digit) const { return ir::apply(Op::pow, {radix, digit}); }
  Expr words_for(const Expr& codes, int word_width) const {
    return ceil_div(ceil_div(codes, size) * width, word_width);
  }

  int64_t radix;
  int64_t size;
  int width;
};

int word_width(DType dtype) {
  STOKER_CHECK(dtype == DType::u8 || dtype == DType::u32, "words must be UINT8 or UINT32, not {}", info(dtype).label);
  return info(dtype).bits;
}

Results pack(Node& node) {
  const Tensor x = node.input(0);
  const int axis = x.axis(node.integer("axis", -1));
  const DType dtype = node.dtype("output_type", DType::u8);
  const Grouping grouping(node);
  const Expr& count = x.extent(axis);
  return node.map(dtype, with(x.shape(), axis, grouping.words_for(count, word_width(dtype))), [&](const Index& i) {
    return regrouped(i[axis], word_width(dtype), grouping.width, ceil_div(count, grouping.size),
                     [&](const Expr& group) {
                       return sum(grouping.size, [&](const Expr& digit) {
                         const Expr position = group * grouping.size + digit;
                         return select(less(position, count), x(with(i, axis, position)), 0) * grouping.weight(digit);
                       });
                     });
  });
}

Results unpack(Node& node) {
  const Tensor x = node.input(0);
  const int axis = x.axis(node.integer("axis", -1));
  const Expr count = to_integer(known_item(node.input(1)));
  const Grouping grouping(node);
  const int width = word_width(x.dtype());
  node.require(less_equal(0, count), "the count is negative");
  node.require_equal(x.extent(axis), grouping.words_for(count, width), "the words that are given and needed");
  const Expr most = x.extent(axis) * width / grouping.width * grouping.size;
  return node.map(DType::u8, with(x.shape(), axis, clamp(count, 0, most)), [&](const Index& i) {
    const Expr group = regrouped(i[axis] / grouping.size, grouping.width, width, x.extent(axis),
                                 [&](const Expr& word) { return x(with(i, axis, word)); });
    return group / grouping.weight(i[axis] % grouping.size) % grouping.radix;
  });
}

/// One block of a GGUF tensor, and the position `j` of an element in it. Offsets count bytes.
struct Block {
  const Tensor& bytes;
  Expr start;
  Expr j;

  Expr byte(const Expr& offset) const { return bytes({start + offset}); }
  Expr signed_byte(const Expr& offset) const { return to_real(cast(byte(offset), DType::i8)); }
  Expr half(int offset) const { return decode(byte(offset) + 256 * byte(offset + 1), DType::f16); }
  /// The element's field, where each `run` bytes hold the lowest fields of `run` elements, then the next, and so on.
  Expr field(int offset, int run, int bits) const {
    const int elements = run * 8 / bits;
    return bits_of(byte(offset + j / elements * run + j % run), j % elements / run * bits, bits);
  }
  Expr nibble(int offset) const { return field(offset, 16, 4); }
  Expr five_bits(int offset) const { return nibble(offset + 4) + 16 * bits_of(byte(offset + j / 8), j % 8, 1); }

  /// Q4_K and Q5_K: each 32 elements have a scale and a minimum of 6 bits.
  Expr scaled_by_six_bits(const Expr& code) const {
    const Expr k = j / 32 % 4;
    const auto six_bits = [&](int which) {
      const Expr low = byte(4 + 4 * which + k);
      return to_real(select(less(j, 128), low % 64, bits_of(byte(12 + k), 4 * which, 4) + low / 64 * 16));
    };
    return half(0) * six_bits(0) * to_real(code) - half(2) * six_bits(1);
  }
};

Expr non_linear_level(const Expr& code) {
  constexpr std::array kLevels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  Expr level = kLevels[0];
  for (size_t k = 1; k < kLevels.size(); ++k) level = select(equal(code, k), kLevels[k], level);
  return to_real(level);
}

struct Format {
  int elements;
  int bytes;
  Expr (*element)(const Block&);
};

const Format& format_named(const std::string& name) {
  using B = const Block&;
  static const std::map<std::string, Format> formats{
      {"gguf:q4_0", {32, 18, [](B b) { return b.half(0) * to_real(b.nibble(2) - 8); }}},
      {"gguf:q4_1", {32, 20, [](B b) { return b.half(0) * to_real(b.nibble(4)) + b.half(2); }}},
      {"gguf:q5_0", {32, 22, [](B b) { return b.half(0) * to_real(b.five_bits(2) - 16); }}},
      {"gguf:q5_1", {32, 24, [](B b) { return b.half(0) * to_real(b.five_bits(4)) + b.half(2); }}},
      {"gguf:q8_0", {32, 34, [](B b) { return b.half(0) * b.signed_byte(2 + b.j); }}},
      {"gguf:q8_1", {32, 36, [](B b) { return b.half(0) * b.signed_byte(4 + b.j); }}},
      {"gguf:iq4_nl", {32, 18, [](B b) { return b.half(0) * non_linear_level(b.nibble(2)); }}},
      {"gguf:mxfp4",
       {32, 17,
        [](B b) {
          // Halving the scale keeps its greatest code finite.
          const Expr half_scale = select(equal(b.byte(0), 0), ir::real(0x1p-128), decode(b.byte(0) - 1, DType::f8e8m0));
          return half_scale * (decode(b.nibble(1), DType::f4e2m1) * 2);
        }}},
      {"gguf:q2_k",
       {256, 84,
        [](B b) {
          const Expr scales = b.byte(b.j / 16);
          return b.half(80) * to_real(scales % 16) * to_real(b.field(16, 32, 2)) - b.half(82) * to_real(scales / 16);
        }}},
      {"gguf:q4_k", {256, 144, [](B b) { return b.scaled_by_six_bits(b.field(16, 32, 4)); }}},
      {"gguf:q5_k", {256, 176, [](B b) { return b.scaled_by_six_bits(b.field(48, 32, 4) + 16 * b.field(16, 32, 1)); }}},
      {"gguf:q6_k",
       {256, 210,
        [](B b) {
          return b.half(208) * b.signed_byte(192 + b.j / 16) *
                 to_real(b.field(0, 64, 4) + 16 * b.field(128, 32, 2) - 32);
        }}},
  };
  const auto found = formats.find(name);
  STOKER_CHECK(found != formats.end(), "the format '{}' is not supported", name);
  return found->second;
}

Results dequantize_packed(Node& node) {
  const Tensor bytes = node.input(0);
  const Format& format = format_named(node.text("format"));
  const Shape shape = node.shape_list("shape", 1);
  const DType dtype = node.dtype("output_dtype", DType::f32);
  STOKER_CHECK(bytes.dtype() == DType::u8, "expected UINT8, but found {}", bytes.describe());
  STOKER_CHECK(!shape.empty() && divisible(shape.back(), format.elements), "the rows of {} are not whole blocks of {}",
               to_string(shape), format.elements);
  node.require_shape(bytes, {product(shape) / format.elements * format.bytes}, "the input");
  return node.map(dtype, shape, [&](const Index& i) {
    const Expr position = flatten(i, shape);
    return cast(format.element({bytes, position / format.elements * format.bytes, position % format.elements}), dtype);
  });
}

Results matmul_n_bits(Node& node) {
  node.disregard("accuracy_level");  // the least that is allowed
  const Tensor a = node.real_input(0, 1);
  const int64_t columns = node.integer("N");
  const int64_t inner = node.integer("K");
  const int64_t bits = node.integer("bits", 4);
  const int64_t block = node.integer("block_size");
  STOKER_CHECK(bits == 2 || bits == 4 || bits == 8, "'bits' must be 2, 4 or 8, but is {}", bits);
  STOKER_CHECK(columns > 0 && inner > 0 && block > 0, "'N', 'K' and 'block_size' must be positive");
  STOKER_CHECK(!node.flag("weight_prepacked"), "weights that are packed for another runtime are not supported");
  const Expr blocks = ir::ceil_div(inner, block);

  // A row of `count` numbers for each column, packed if they are bytes.
  const auto element = [&](const Tensor& table, const Expr& count, const Expr& column, const Expr& k) {
    const Expr per_element = table.dtype() == DType::u8 ? 8 / bits : 1;
    const Shape shape{columns, ceil_div(count, per_element)};
    node.require(equal(table.count(), product(shape)),
                 fmt::format("{} does not hold {}", table.describe(), to_string(shape)));
    const Expr stored = table.reshaped(shape)({column, k / per_element});
    return to_real(table.dtype() == DType::u8 ? bits_of(stored, k % per_element * bits, static_cast<int>(bits))
                                              : stored);
  };
  const std::optional<Tensor> zeros = node.optional_input(3);
  const std::optional<Tensor> groups = node.optional_input(4);
  if (groups) node.require(less_equal(inner, groups->count()), "'g_idx' is too short");
  const Tensor weights = node.map(a.dtype(), {inner, columns}, [&](const Index& i) {
    const Expr group = groups ? confine((*groups)({i[0]}), blocks) : i[0] / block;
    const Expr zero = zeros ? element(*zeros, blocks, i[1], group) : 1 << (bits - 1);
    const Expr steps = element(node.input(1), blocks * block, i[1], i[0]) - zero;
    return cast(steps * element(node.real_input(2), blocks, i[1], group), a.dtype());
  });
  const Tensor y = call(node, "MatMul", {a, weights});
  return node.optional_input(5) ? call(node, "Add", {y, node.input(5)}) : y;
}

}  // namespace

Family packing_operators() {
  return {
      {"DequantizePacked", dequantize_packed},
      {"MatMulNBits", matmul_n_bits, kMicrosoftDomain},
      {"Pack", pack},
      {"Unpack", unpack},
  };
}

}  // namespace stoker::ops
