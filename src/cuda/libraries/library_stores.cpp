#include "cuda/libraries/library_stores.h"

#include <algorithm>

#include "cuda/codegen/source.h"

namespace stoker::cuda {
namespace {

using ir::Expr;
using ir::Op;

constexpr int kRow = 1;
constexpr int kColumn = 2;

std::optional<Matrix> matrix_at(const ir::Group& group, int slot, Expr offset) {
  Matrix matrix{.slot = slot, .dtype = group.slots[slot].dtype};
  for (int axis = 0; axis < 3; ++axis) {
    if (group.domain[axis].is(1)) continue;
    const auto affine = ir::affine_in(offset, ir::index(axis, group.domain[axis]));
    if (!affine || !affine->stride.integer()) return std::nullopt;
    matrix.strides[axis] = *affine->stride.integer();
    offset = affine->rest;
  }
  if (group.domain[kColumn].is(1)) matrix.strides[kColumn] = 1;
  if (!offset.integer() || matrix.strides[kColumn] != 1) return std::nullopt;
  matrix.offset = *offset.integer();
  return matrix;
}

/// A library keeps f32 throughout, where the model may round on the way.
Expr unrounded(Expr value) {
  while (value.op() == Op::cast && value.type() == DType::f32 && value.arg(0).type() == DType::f32)
    value = Expr(value.arg(0));
  return value;
}

void collect_terms(const Expr& value, std::vector<Expr>& terms) {
  const Expr sum = unrounded(value);
  if (sum.op() != Op::add) return terms.push_back(sum);
  for (const Expr& term : sum.args()) collect_terms(term, terms);
}

/// x, if the value is max(x, 0).
std::optional<Expr> rectified(const Expr& value) {
  if (value.op() != Op::max) return std::nullopt;
  for (const int side : {0, 1})
    if (value.arg(side).real() == 0.0) return value.arg(1 - side);
  return std::nullopt;
}

ir::Group helper_of(const ir::Group& group, const Matrix& staging, const Expr& count) {
  ir::Group helper{.slots = group.slots, .origins = group.origins, .rough_levels = group.rough_levels};
  helper.slots.push_back({.dtype = staging.dtype, .count = count});
  return helper;
}

Matrix staging_of(const ir::Group& group, DType dtype, const std::array<int64_t, 3>& strides) {
  return {.slot = static_cast<int>(group.slots.size()), .dtype = dtype, .strides = strides};
}

Expr offset_in(const Matrix& matrix, const ir::Shape& domain) {
  const ir::Index at = ir::indices_of(domain);
  return matrix.offset + at[0] * matrix.strides[0] + at[1] * matrix.strides[1] + at[2] * matrix.strides[2];
}

/// Has the helper copy the bias to the staging slot, in the output's type.
void stage_bias(const ir::Group& group, LibraryStores& stores) {
  const Matrix& bias = *stores.bias;
  const bool per_batch = bias.strides[0] != 0;
  const ir::Shape domain{per_batch ? group.domain[0] : 1, 1, group.domain[kColumn]};
  const Matrix staging = staging_of(group, stores.out.dtype, {per_batch ? *domain[kColumn].integer() : 0, 0, 1});
  ir::Group helper = helper_of(group, staging, ir::product(domain));
  helper.domain = domain;
  helper.stores = {
      {staging.slot, offset_in(staging, domain), ir::load(bias.slot, bias.dtype, {offset_in(bias, domain)})}};
  stores.bias = staging;
  stores.helper = std::make_shared<const ir::Group>(std::move(helper));
  stores.helper_goes_first = true;
}

}  // namespace

std::optional<std::array<int64_t, 3>> static_domain(const ir::Group& group) {
  const ir::Product& product = *group.as<ir::Product>();
  const auto usable = [](const ir::Shape& shape) {
    const auto count = ir::product(shape).integer();
    return count > 0 && count <= INT32_MAX;
  };
  if (symbol_count(group) != 0 || !usable(group.domain) || !usable(product.a.shape) || !usable(product.b.shape))
    return std::nullopt;
  return std::array{*group.domain[0].integer(), *group.domain[kRow].integer(), *group.domain[kColumn].integer()};
}

std::optional<LibraryStores> fused_stores(const ir::Group& group) {
  if (group.stores.size() != 1 || group.stores[0].value.type() != DType::f32) return std::nullopt;
  const ir::Store& store = group.stores[0];
  const auto out = matrix_at(group, store.slot, store.offset);
  if (!out) return std::nullopt;
  const std::optional<Expr> inside = rectified(unrounded(store.value));
  LibraryStores stores{.out = *out, .relu = inside.has_value()};

  std::vector<Expr> terms;
  collect_terms(inside.value_or(store.value), terms);
  if (std::erase(terms, ir::accumulator()) != 1) return std::nullopt;
  for (const Expr& term : terms) {
    const auto operand = term.op() == Op::load ? matrix_at(group, term.id(), term.arg(0)) : std::nullopt;
    if (!operand) return std::nullopt;
    auto& role = operand->strides[kRow] == 0 && !stores.bias ? stores.bias : stores.residual;
    if (role) return std::nullopt;
    role = operand;
  }
  if (stores.residual && stores.residual->dtype != out->dtype) return std::nullopt;
  if (stores.bias && (stores.bias->dtype != out->dtype || stores.bias->offset % ir::kBufferAlignment != 0))
    stage_bias(group, stores);
  return stores;
}

LibraryStores staged_stores(const ir::Group& group, DType sums, const std::array<int64_t, 3>& strides) {
  const Matrix staging = staging_of(group, sums, strides);
  const Expr offset = offset_in(staging, group.domain);
  ir::Group helper = helper_of(group, staging, offset.bounds().high + 1);
  helper.domain = group.domain;
  const Expr sum = cast(ir::load(staging.slot, sums, {offset}), DType::f32);
  for (const ir::Store& store : group.stores)
    helper.stores.push_back({store.slot, ir::replace(store.offset, ir::accumulator(), sum),
                             ir::replace(store.value, ir::accumulator(), sum)});
  return {.out = staging, .helper = std::make_shared<const ir::Group>(std::move(helper))};
}

}  // namespace stoker::cuda
