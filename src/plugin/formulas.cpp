#include "plugin/formulas.h"

#include <algorithm>

#include "base/error.h"

namespace stoker::plugin {
namespace {

using ir::Expr;
using nvinfer1::DimensionOperation;
using nvinfer1::IDimensionExpr;

Expr operate(DimensionOperation operation, const Expr& a, const Expr& b) {
  using enum DimensionOperation;
  STOKER_CHECK(!b.is(0) || (operation != kFLOOR_DIV && operation != kCEIL_DIV), "an extent is divided by zero");
  switch (operation) {
    case kSUM:
      return a + b;
    case kPROD:
      return a * b;
    case kMAX:
      return maximum(a, b);
    case kMIN:
      return minimum(a, b);
    case kSUB:
      return a - b;
    case kEQUAL:
      return cast(equal(a, b), DType::i64);
    case kLESS:
      return cast(less(a, b), DType::i64);
    case kFLOOR_DIV:
      return a / b;
    case kCEIL_DIV:
      return proved(less(0, b)) ? ceil_div(a, b) : -(-a / b);
  }
  fail("there is no DimensionOperation {}", static_cast<int>(operation));
}

/// The numbers may come from a file.
template <class T>
const T& item(const std::vector<T>& items, int64_t number) {
  STOKER_CHECK(number >= 0 && number < std::ssize(items), "a plugin's shape refers to item {} of {}", number,
               items.size());
  return items[number];
}

Expr value_of(const Step& step, const std::vector<Expr>& earlier, const Given& given, const SizeOf& size_of) {
  if (step.kind == Step::kConstant) return step.first;
  if (step.kind == Step::kGiven) return item(item(given, step.first), step.second);
  if (step.kind == Step::kSize) return size_of(static_cast<int>(step.first), item(earlier, step.second));
  return operate(static_cast<DimensionOperation>(step.kind), item(earlier, step.first), item(earlier, step.second));
}

}  // namespace

std::vector<ir::Shape> shapes_of(const Formulas& formulas, const Given& given, const SizeOf& size_of) {
  std::vector<Expr> values;
  for (const Step& step : formulas.steps) values.push_back(value_of(step, values, given, size_of));
  std::vector<ir::Shape> shapes;
  for (const std::vector<int64_t>& extents : formulas.outputs) {
    ir::Shape& shape = shapes.emplace_back();
    for (const int64_t step : extents) shape.push_back(item(values, step));
  }
  return shapes;
}

std::vector<ir::Shape> largest_shapes_of(const Formulas& formulas, const Given& given) {
  return shapes_of(formulas, given, [](int, const Expr& upper) { return upper; });
}

FormulaBuilder::FormulaBuilder(const Given& given, int inputs) : given_(given), inputs_(inputs) {
  constant(0);
  for (int64_t list = 0; list < given.size(); ++list) {
    STOKER_CHECK(given[list].size() <= nvinfer1::Dims::MAX_DIMS,
                 "input {} has {} extents, and a plugin takes at most {}", list, given[list].size(),
                 nvinfer1::Dims::MAX_DIMS);
    nvinfer1::DimsExprs& dims = lists_.emplace_back();
    for (; dims.nbDims < given[list].size(); ++dims.nbDims)
      dims.d[dims.nbDims] = add([&] { return Step{Step::kGiven, list, dims.nbDims}; });
  }
}

const FormulaBuilder::Dimension* FormulaBuilder::add(const std::function<Step()>& make) noexcept try {
  const Step step = make();
  // A size that data decides is a symbol of its own, numbered apart from any graph's.
  values_.push_back(value_of(step, values_, given_, [](int output, const Expr&) {
    return ir::symbol(INT32_MAX - output, {0, INT32_MAX});
  }));
  return &dimensions_.emplace_back(step, values_.back().integer());
} catch (...) {
  failure_ = std::current_exception();
  return &dimensions_.front();
}

int64_t FormulaBuilder::number_of(const IDimensionExpr* dimension) const {
  const auto found = std::ranges::find_if(dimensions_, [&](const Dimension& own) { return &own == dimension; });
  STOKER_CHECK(found != dimensions_.end(), "an extent is neither an input's nor made by the IExprBuilder");
  return found - dimensions_.begin();
}

const IDimensionExpr* FormulaBuilder::constant(int64_t value) noexcept {
  return add([&] { return Step{Step::kConstant, value}; });
}

const IDimensionExpr* FormulaBuilder::operation(DimensionOperation op, const IDimensionExpr& first,
                                                const IDimensionExpr& second) noexcept {
  return add([&] { return Step{static_cast<uint32_t>(op), number_of(&first), number_of(&second)}; });
}

const IDimensionExpr* FormulaBuilder::declareSizeTensor(int32_t output, const IDimensionExpr& /*opt*/,
                                                        const IDimensionExpr& upper) noexcept {
  return add([&] {
    STOKER_CHECK(output >= 0, "there is no output {} to hold a size", output);
    return Step{Step::kSize, output, number_of(&upper)};
  });
}

Formulas FormulaBuilder::finish(std::span<const nvinfer1::DimsExprs> outputs) const {
  if (failure_) std::rethrow_exception(failure_);
  Formulas formulas;
  for (const Dimension& dimension : dimensions_) formulas.steps.push_back(dimension.step);
  for (const nvinfer1::DimsExprs& shape : outputs) {
    STOKER_CHECK(shape.nbDims >= 0 && shape.nbDims <= nvinfer1::Dims::MAX_DIMS, "output {} has an nbDims of {}",
                 formulas.outputs.size(), shape.nbDims);
    std::vector<int64_t>& extents = formulas.outputs.emplace_back();
    for (const IDimensionExpr* extent : std::span(shape.d, shape.nbDims)) extents.push_back(number_of(extent));
  }
  return formulas;
}

}  // namespace stoker::plugin
