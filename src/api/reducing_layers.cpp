// Matrix multiply, softmax and reduce.
#include <array>
#include <numeric>
#include <optional>

#include "api/layer.h"
#include "api/network.h"

namespace stoker::api {

using namespace nvinfer1;

namespace {

std::vector<int64_t> axes_in(uint32_t mask) {
  std::vector<int64_t> axes;
  for (int axis = 0; mask != 0; ++axis, mask >>= 1)
    if ((mask & 1) != 0) axes.push_back(axis);
  return axes;
}

class MatrixMultiply final : public LayerOf<IMatrixMultiplyLayer, LayerType::kMATRIX_MULTIPLY> {
 public:
  MatrixMultiply(Draft& draft, const std::vector<TensorId>& inputs, MatrixOperation first, MatrixOperation second)
      : LayerOf(draft, inputs, "MatrixMultiply"), operations_{first, second} {}

  MatrixOperation getOperation(int32_t index) const noexcept override {
    return guard(log(), __func__, MatrixOperation::kNONE, [&] { return item_at(operations_, index, "input"); });
  }
  void setOperation(int32_t index, MatrixOperation operation) noexcept override {
    attempt(log(), __func__, [&] { edit(item_at(operations_, index, "input"), operation); });
  }

 private:
  TensorId write() override {
    std::vector<int64_t> added_axes;
    std::vector<TensorId> matrices = inputs();
    for (const int side : {0, 1}) {
      if (operations_[side] == MatrixOperation::kTRANSPOSE) matrices[side] = transposed(side);
      if (operations_[side] != MatrixOperation::kVECTOR) continue;
      added_axes.push_back(side - 2);  // A row on the left, a column on the right.
      matrices[side] = apply("Unsqueeze", {input(side), axis_list({added_axes.back()})});
    }
    const TensorId product = apply("MatMul", matrices);
    return added_axes.empty() ? product : apply("Squeeze", {product, axis_list(added_axes)});
  }

  TensorId transposed(int side) {
    const int rank = input_rank(side);
    STOKER_CHECK(rank >= 2, "kTRANSPOSE needs two axes, and input {} has {}", side, rank);
    std::vector<int64_t> order(rank);
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[rank - 2], order[rank - 1]);
    return apply("Transpose", {input(side)}, {{"perm", order}});
  }

  std::array<MatrixOperation, 2> operations_;
};

class SoftMax final : public LayerOf<ISoftMaxLayer, LayerType::kSOFTMAX> {
 public:
  SoftMax(Draft& draft, const std::vector<TensorId>& inputs) : LayerOf(draft, inputs, "SoftMax") {}

  uint32_t getAxes() const noexcept override {
    return guard(log(), __func__, 0, [&] { return mask(); });
  }
  void setAxes(uint32_t axes) noexcept override { edit(mask_, axes); }

 private:
  uint32_t mask() const { return mask_ ? *mask_ : 1U << axis_or_channels(std::nullopt); }

  TensorId write() override {
    const std::vector<int64_t> axes = axes_in(mask());
    STOKER_CHECK(axes.size() == 1, "expected a mask of one axis, found {:#b}", mask());
    return apply("Softmax", {input()}, {{"axis", axes[0]}});
  }

  std::optional<uint32_t> mask_;
};

class Reduce final : public LayerOf<IReduceLayer, LayerType::kREDUCE> {
 public:
  Reduce(Draft& draft, const std::vector<TensorId>& inputs, ReduceOperation operation, uint32_t mask, bool keep)
      : LayerOf(draft, inputs, "Reduce"), operation_(operation), mask_(mask), keep_(keep) {}

  ReduceOperation getOperation() const noexcept override { return operation_; }
  void setOperation(ReduceOperation operation) noexcept override { edit(operation_, operation); }
  uint32_t getReduceAxes() const noexcept override { return mask_; }
  void setReduceAxes(uint32_t mask) noexcept override { edit(mask_, mask); }
  bool getKeepDimensions() const noexcept override { return keep_; }
  void setKeepDimensions(bool keep) noexcept override { edit(keep_, keep); }

 private:
  TensorId write() override {
    static constexpr std::array kOperators{"ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceMean"};
    if (mask_ == 0) return input();
    return apply(item_at(kOperators, static_cast<int>(operation_), "ReduceOperation"),
                 {input(), axis_list(axes_in(mask_))}, {{"keepdims", int64_t{keep_}}});
  }

  ReduceOperation operation_;
  uint32_t mask_;
  bool keep_;
};

}  // namespace

IMatrixMultiplyLayer* Network::addMatrixMultiply(ITensor& a, MatrixOperation read_a, ITensor& b,
                                                 MatrixOperation read_b) noexcept {
  return add<MatrixMultiply>(__func__, std::array{&a, &b}, read_a, read_b);
}

ISoftMaxLayer* Network::addSoftMax(ITensor& input) noexcept { return add<SoftMax>(__func__, std::array{&input}); }

IReduceLayer* Network::addReduce(ITensor& input, ReduceOperation operation, uint32_t axes,
                                 bool keep_dimensions) noexcept {
  return add<Reduce>(__func__, std::array{&input}, operation, axes, keep_dimensions);
}

}  // namespace stoker::api
