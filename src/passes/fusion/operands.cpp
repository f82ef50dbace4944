#include "passes/fusion/operands.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Shape;

template <class Sequence>
Sequence operator|(Sequence first, const Sequence& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Shape part(const Shape& shape, int first, int from_end) { return {shape.begin() + first, shape.end() - from_end}; }

/// [image, channel, spatial...] from a pixel's number.
Index pixel_index(const Expr& pixel, const Expr& channel, const Shape& shape) {
  Index index = unflatten(pixel, Shape{shape[0]} | part(shape, 2, 0));
  index.insert(index.begin() + 1, channel);
  return index;
}

class OperandMaker {
 public:
  OperandMaker(const ir::Graph& graph, const ir::Node& call) : graph_(graph), call_(call) {}

  std::vector<Operand> matmul() const {
    const ProductDomain domain = domain_of(graph_, call_);
    const bool packed = call_.as<ir::MatMul>()->packing.has_value();
    const Expr& depth = shape(0).back();
    const Index leading = part(domain.position, 0, 2);
    const auto left = [&](const Index& at) { return part(domain.position, 0, 1) | Index{at[2]}; };
    const auto right = [&](const Index& at) {
      return (shape(1).size() == 2 ? Index{} : leading) | Index{at[2], at[1]};
    };
    const auto weights = [&](int position) {
      const Shape extents{domain.extents[0], domain.extents[2], packed ? shape(position)[0] : depth};
      return make(position, extents, right,
                  packed ? Operand::Layout::inner_last : Operand::Layout::inner_either_matrix);
    };
    std::vector<Operand> operands{make(0, {domain.extents[0], domain.extents[1], depth}, left), weights(1)};
    if (packed) operands.push_back(weights(3));
    return operands;
  }

  std::vector<Operand> conv(const ir::Conv& conv) const {
    const Shape& image = shape(0);
    const Shape& filters = shape(1);
    const Shape taps = part(filters, 2, 0);
    if (conv.is_pointwise())
      return {make(0, {1, image[0] * product(part(image, 2, 0)), image[1]},
                   [&](const Index& at) { return pixel_index(at[1], at[2], image); }),
              make(1, {1, filters[0], filters[1]}, [&](const Index& at) {
                return Index{at[1], at[2]} | Index(taps.size(), 0);
              })};
    const Expr columns = filters[0] / conv.groups;
    return {make(0, Shape{image[0]} | part(image, 2, 0) | Shape{image[1]},
                 [](const Index& at) {
                   return Index{at[0], at.back()} | part(at, 1, 1);
                 }),
            make(1, Shape{conv.groups, columns} | taps | Shape{filters[1]}, [&](const Index& at) {
              return Index{at[0] * columns + at[1], at.back()} | part(at, 2, 1);
            })};
  }

  std::vector<Operand> attention() const {
    const auto same = [](const Index& at) { return at; };
    std::vector<Operand> operands{make(0, shape(0), same), make(1, shape(1), same), make(2, shape(2), same)};
    if (call_.operands.size() > 3) operands.push_back(make(3, shape(3), same, Operand::Layout::any));
    return operands;
  }

  std::vector<Operand> sort() const {
    const Shape rows = part(shape(0), 0, 1);
    const auto source = [&](const Index& at) { return unflatten(at[0], rows) | Index{at[1]}; };
    return {make(0, {product(rows), shape(0).back()}, source, Operand::Layout::any)};
  }

  std::vector<Operand> suppress() const {
    std::vector<Operand> operands;
    for (const ir::Value value : call_.operands)
      operands.push_back({graph_[value].shape, graph_.at(value, indices_of(graph_[value].shape)), graph_[value].dtype});
    return operands;
  }

 private:
  const Shape& shape(int position) const { return graph_[call_.operands[position]].shape; }

  Operand make(int position, const Shape& shape, const std::function<Index(const Index&)>& source,
               Operand::Layout layout = Operand::Layout::inner_last) const {
    const ir::Value value = call_.operands[position];
    DType dtype = graph_[value].dtype;
    if (layout == Operand::Layout::any) {
      dtype = graph_[value].storage();
    } else if (dtype == call_.dtype) {
      dtype = call_.multiplies.value_or(dtype);
    }
    // Tensor cores cannot transpose bytes.
    if (layout == Operand::Layout::inner_either_matrix && size_of(dtype) == 1) layout = Operand::Layout::inner_last;
    return {shape, graph_.at(value, source(indices_of(shape))), dtype, layout};
  }

  const ir::Graph& graph_;
  const ir::Node& call_;
};

}  // namespace

std::vector<Operand> operands_of(const ir::Graph& graph, const ir::Node& call) {
  const OperandMaker maker(graph, call);
  if (const auto* conv = call.as<ir::Conv>()) return maker.conv(*conv);
  if (call.as<ir::MatMul>()) return maker.matmul();
  if (call.as<ir::Suppress>()) return maker.suppress();
  return call.as<ir::Attention>() ? maker.attention() : maker.sort();
}

ProductDomain domain_of(const ir::Graph& graph, const ir::Node& product) {
  const Shape& shape = product.shape;
  if (const auto* conv = product.as<ir::Conv>()) {
    const Shape extents{conv->groups, shape[0] * ir::product(part(shape, 2, 0)), shape[1] / conv->groups};
    const Index at = indices_of(extents);
    return {extents, pixel_index(at[1], at[0] * extents[2] + at[2], shape),
            conv->is_pointwise() ? ir::Window{} : conv->window};
  }
  // Against one matrix, all the leading axes are rows.
  const int batch_axes = graph[product.operands[1]].rank() - 2;
  const Shape batches(shape.begin(), shape.begin() + batch_axes);
  const Shape rows = part(shape, batch_axes, 1);
  const Shape extents{ir::product(batches), ir::product(rows), shape.back()};
  const Index at = indices_of(extents);
  return {extents, unflatten(at[0], batches) | unflatten(at[1], rows) | Index{at[2]}, {}};
}

}  // namespace stoker::passes
