#include "ops/packed_sequence.h"

#include <algorithm>

#include "ir/flow.h"
#include "ops/scan.h"
#include "ops/selection.h"

namespace stoker::ops {
namespace {

/// A row of the table.
struct Row {
  Expr offset;
  Shape extents;
  Exprs strides;

  static Row dense(const Expr& offset, const Shape& shape) {
    Row row{offset, shape, {}};
    for (size_t axis = 0; axis < shape.size(); ++axis) row.strides.push_back(product(part(shape, axis + 1)));
    return row;
  }

  Exprs columns() const { return join({{offset}, extents, strides}); }
};

Row row_of(const PackedSequence& sequence, const Expr& position) {
  const auto column = [&](size_t k) { return sequence.table({clamp(position, 0, sequence.length() - 1), k}); };
  const size_t rank = sequence.members.extents.size();
  Row row{column(0), {}, {}};
  for (size_t axis = 0; axis < rank; ++axis) {
    row.extents.push_back(sequence.members.extents[axis].value_or(column(1 + axis)));
    row.strides.push_back(column(1 + rank + axis));
  }
  return row;
}

Tensor table_of(Node& node, const Expr& length, size_t rank, const std::function<Row(const Expr&)>& row) {
  return node.map(DType::i64, {length, 1 + 2 * rank}, [&](const Index& i) {
    const Exprs columns = row(i[0]).columns();
    Expr entry = columns[0];
    for (size_t k = 1; k < columns.size(); ++k) entry = select(equal(i[1], k), columns[k], entry);
    return entry;
  });
}

Expr element_of(const PackedSequence& sequence, const Row& row, const Index& i) {
  Expr offset = row.offset;
  for (size_t axis = 0; axis < i.size(); ++axis) offset = offset + i[axis] * row.strides[axis];
  const Expr& size = sequence.elements.extent(0);
  return select(in_range(offset, size), sequence.elements({offset}), ir::constant(0, sequence.members.dtype));
}

/// An integer that the device computes, as an extent.
Expr bound_extent(Node& node, const Expr& extent) { return bind_count(node, extent, ir::kMostBoundExtent); }

}  // namespace

Members Members::like(const Tensor& tensor) { return {tensor.dtype(), {tensor.shape().begin(), tensor.shape().end()}}; }

Members Members::joined(const Members& other) const {
  STOKER_CHECK(dtype == other.dtype && extents.size() == other.extents.size(),
               "the tensors of a sequence whose length or order varies must agree in element type and rank, but are "
               "{} of rank {} and {} of rank {}",
               info(dtype).label, extents.size(), info(other.dtype).label, other.extents.size());
  Members both = *this;
  for (size_t axis = 0; axis < extents.size(); ++axis)
    if (extents[axis] != other.extents[axis]) both.extents[axis].reset();
  return both;
}

PackedSequence PackedSequence::of(Node& node, const std::vector<Tensor>& tensors, const Members& members) {
  const size_t rank = members.extents.size();
  std::vector elements{vector_of(node, members.dtype, 0, [&](const Expr&) { return ir::constant(0, members.dtype); })};
  std::vector rows{table_of(node, 0, rank, [&](const Expr&) { return Row::dense(0, Shape(rank, 0)); })};
  Expr offset = 0;
  for (const Tensor& tensor : tensors) {
    elements.push_back(tensor.reshaped({tensor.count()}));
    rows.push_back(table_of(node, 1, rank, [&](const Expr&) { return Row::dense(offset, tensor.shape()); }));
    offset = offset + tensor.count();
  }
  return {members, node.concat(elements, 0), node.concat(rows, 0)};
}

PackedSequence PackedSequence::split(Node& node, const Tensor& x, int axis, const Tensor& lengths,
                                     const std::optional<Expr>& length) {
  Members members = Members::like(x);
  members.extents[axis] = length;
  const Tensor ends = length ? lengths : scan(node, lengths, 0, Op::add);
  const Tensor table = table_of(node, lengths.extent(0), x.rank(), [&](const Expr& k) {
    Row row = Row::dense(0, x.shape());
    row.extents[axis] = lengths({k});
    row.offset = (length ? k * *length : ends({k}) - lengths({k})) * row.strides[axis];
    return row;
  });
  return {members, x.reshaped({x.count()}), table};
}

PackedSequence PackedSequence::squeezed(Node& node, int axis) const {
  PackedSequence result = *this;
  result.members.extents.erase(result.members.extents.begin() + axis);
  result.table = table_of(node, length(), result.members.extents.size(), [&](const Expr& k) {
    Row row = row_of(*this, k);
    row.extents.erase(row.extents.begin() + axis);
    row.strides.erase(row.strides.begin() + axis);
    return row;
  });
  return result;
}

PackedSequence PackedSequence::unsqueezed(Node& node, int axis) const {
  PackedSequence result = *this;
  result.members.extents.emplace(result.members.extents.begin() + axis, 1);
  result.table = table_of(node, length(), result.members.extents.size(), [&](const Expr& k) {
    Row row = row_of(*this, k);
    row.extents.insert(row.extents.begin() + axis, 1);
    row.strides.insert(row.strides.begin() + axis, 0);
    return row;
  });
  return result;
}

Tensor PackedSequence::at(Node& node, const Expr& position) const {
  const Row row = row_of(*this, position);
  Shape shape = row.extents;
  for (Expr& extent : shape)
    if (extent.has(Op::load)) extent = bound_extent(node, extent);
  return node.map(members.dtype, shape, [&](const Index& i) { return element_of(*this, row, i); });
}

PackedSequence PackedSequence::inserted(Node& node, const Expr& position, const Tensor& tensor) const {
  const Members all = members.joined(Members::like(tensor));
  const Tensor added =
      table_of(node, 1, tensor.rank(), [&](const Expr&) { return Row::dense(elements.extent(0), tensor.shape()); });
  const Tensor rows = node.map(DType::i64, with(table.shape(), 0, length() + 1), [&](const Index& i) {
    return select(equal(i[0], position), added({0, i[1]}), table({select(less(i[0], position), i[0], i[0] - 1), i[1]}));
  });
  return {all, node.concat({elements, tensor.reshaped({tensor.count()})}, 0), rows};
}

PackedSequence PackedSequence::erased(Node& node, const Expr& position) const {
  return {members, elements,
          node.map(DType::i64, with(table.shape(), 0, maximum(length() - 1, 0)), [&](const Index& i) {
            return table({select(less(i[0], position), i[0], i[0] + 1), i[1]});
          })};
}

Tensor PackedSequence::concatenated(Node& node, int axis) const {
  const auto extent_of = [&](int along, const Expr& k) { return row_of(*this, k).extents[along]; };
  Shape shape;
  for (int other = 0; other < std::ssize(members.extents); ++other) {
    const Formula extent = std::bind_front(extent_of, other);
    if (const std::optional<Expr>& shared = members.extents[other]) {
      shape.push_back(other == axis ? *shared * length() : *shared);
    } else if (other == axis) {
      shape.push_back(bound_extent(node, sum(length(), extent)));
    } else {
      shape.push_back(bound_extent(node, extent(0)));
      const Expr misfits =
          sum(length(), [&](const Expr& k) { return to_integer(negation(equal(extent(k), extent(0)))); });
      node.require(equal(bound_extent(node, misfits), 0), fmt::format("the tensors differ on axis {}", other));
    }
  }

  // Which tensor each position along the axis falls in, and where that one starts.
  Formula owner = [&](const Expr& position) { return position / maximum(*members.extents[axis], 1); };
  Formula start = [&](const Expr& k) { return k * *members.extents[axis]; };
  if (!members.extents[axis]) {
    const Tensor lengths = vector_of(node, DType::i64, length(), std::bind_front(extent_of, axis));
    const Tensor ends = scan(node, lengths, 0, Op::add);
    const Tensor owners = vector_of(node, DType::i64, shape[axis], [&](const Expr& position) {
      return sum(length(), [&](const Expr& k) { return to_integer(less_equal(ends({k}), position)); });
    });
    owner = [=, this](const Expr& position) { return position_at(owners, {position}, length()); };
    start = [=](const Expr& k) { return ends({k}) - lengths({k}); };
  }
  return node.map(members.dtype, shape, [&](const Index& i) {
    const Expr k = owner(i[axis]);
    return element_of(*this, row_of(*this, k), with(i, axis, i[axis] - start(k)));
  });
}

}  // namespace stoker::ops
