// The shapes of a plugin's outputs, as formulas that an engine file can keep.
#pragma once

#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "ir/expr.h"
#include "stoker/plugins/values.h"

namespace stoker::plugin {

/// One step of a formula. Steps are numbered, and refer to earlier ones.
struct Step {
  static constexpr int64_t kConstant = -1;  ///< `first`.
  static constexpr int64_t kGiven = -2;     ///< Entry `second` of the given list `first`.
  static constexpr int64_t kSize = -3;      ///< What output `first` holds, which is at most step `second`.

  int64_t kind = kConstant;  ///< One of those, or a DimensionOperation on two steps.
  int64_t first = 0;
  int64_t second = 0;
};

struct Formulas {
  std::vector<Step> steps;
  std::vector<std::vector<int64_t>> outputs;  ///< A step for each extent.
};

/// The shapes of a plugin's inputs, and then the values of its shape inputs.
using Given = std::vector<ir::Shape>;
/// The extent that an output holds, given its upper bound.
using SizeOf = std::function<ir::Expr(int output, const ir::Expr& upper)>;

std::vector<ir::Shape> shapes_of(const Formulas& formulas, const Given& given, const SizeOf& size_of);
/// With each size that data decides at its upper bound.
std::vector<ir::Shape> largest_shapes_of(const Formulas& formulas, const Given& given);

/// Records what a plugin builds.
class FormulaBuilder final : public nvinfer1::IExprBuilder {
 public:
  FormulaBuilder(const Given& given, int inputs);

  std::span<const nvinfer1::DimsExprs> inputs() const { return std::span(lists_).first(inputs_); }
  std::span<const nvinfer1::DimsExprs> shape_inputs() const { return std::span(lists_).subspan(inputs_); }
  /// Throws if a shape is not made of this builder's expressions, or if any call failed.
  Formulas finish(std::span<const nvinfer1::DimsExprs> outputs) const;

  const nvinfer1::IDimensionExpr* constant(int64_t value) noexcept override;
  const nvinfer1::IDimensionExpr* operation(nvinfer1::DimensionOperation op, const nvinfer1::IDimensionExpr& first,
                                            const nvinfer1::IDimensionExpr& second) noexcept override;
  const nvinfer1::IDimensionExpr* declareSizeTensor(int32_t output, const nvinfer1::IDimensionExpr& opt,
                                                    const nvinfer1::IDimensionExpr& upper) noexcept override;

 private:
  struct Dimension final : nvinfer1::IDimensionExpr {
    Dimension(Step made_by, std::optional<int64_t> known) : step(made_by), value(known) {}

    bool isConstant() const noexcept override { return value.has_value(); }
    int64_t getConstantValue() const noexcept override { return value.value_or(INT64_MIN); }
    bool isSizeTensor() const noexcept override { return step.kind == Step::kSize; }

    Step step;
    std::optional<int64_t> value;
  };

  /// A call that fails gives the plugin a 0, as it will not test for null.
  const Dimension* add(const std::function<Step()>& make) noexcept;
  int64_t number_of(const nvinfer1::IDimensionExpr* dimension) const;

  const Given& given_;
  int inputs_;
  std::deque<Dimension> dimensions_;
  std::vector<ir::Expr> values_;  ///< Of each.
  std::vector<nvinfer1::DimsExprs> lists_;
  std::exception_ptr failure_;
};

}  // namespace stoker::plugin
