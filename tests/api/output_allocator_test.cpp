#include <array>

#include "api/fixture.h"
#include "api/onnx_model.h"

namespace api_test {
namespace {

struct Allocator final : IOutputAllocator {
  void* reallocateOutput(const char*, void*, uint64_t size, uint64_t) noexcept override {
    values.assign(size / sizeof(int64_t), -1);
    return refuses ? nullptr : values.data();
  }
  void notifyShape(const char*, const Dims& dims) noexcept override { shape = shape_of(dims); }

  std::vector<int64_t> values;
  Shape shape;
  bool refuses = false;
};

/// On the CPU, so that tensors are plain arrays.
class OutputAllocator : public ApiTest {
 protected:
  void start(const OnnxValue& x, const std::vector<OnnxNode>& nodes, void* address) {
    stoker::setDevice(*config, "cpu");
    stoker::setDevice(*runtime, "cpu");
    ASSERT_TRUE(parse(onnx_model({x}, nodes, {{"y", OnnxValue::kInt64}})));
    context = own(build_and_load()->createExecutionContext());
    ASSERT_TRUE(context->setTensorAddress("x", address));
  }
  void start_non_zero() { start({"x", OnnxValue::kFloat, {4}}, {{"find", "NonZero", {"x"}, {"y"}}}, floats.data()); }

  std::array<float, 4> floats{0, 2, 0, 3};
  std::unique_ptr<IExecutionContext> context;
  Allocator allocator;
};

TEST_F(OutputAllocator, HearsTheShapeOfEachRun) {
  start_non_zero();
  ASSERT_TRUE(context->setOutputAllocator("y", &allocator));
  EXPECT_EQ(context->getOutputAllocator("y"), &allocator);
  ASSERT_TRUE(context->enqueueV3(nullptr));
  EXPECT_THAT(allocator.shape, ElementsAre(1, 2));
  EXPECT_THAT(allocator.values, ElementsAre(1, 3));
  floats = {};
  ASSERT_TRUE(context->enqueueV3(nullptr));
  EXPECT_THAT(allocator.shape, ElementsAre(1, 0));
}

TEST_F(OutputAllocator, IsNotNeededWithABufferOfTheMaximumSize) {
  start_non_zero();
  EXPECT_THAT(shape_of(context->getTensorShape("y")), ElementsAre(1, -1));
  std::array<int64_t, 4> y{-1, -1, -1, -1};
  EXPECT_EQ(context->getMaxOutputSize("y"), sizeof y);
  ASSERT_TRUE(context->setTensorAddress("y", y.data()) && context->enqueueV3(nullptr));
  EXPECT_THAT(shape_of(context->getTensorShape("y")), ElementsAre(1, 2));
  EXPECT_THAT(y, ElementsAre(1, 3, -1, -1));
}

TEST_F(OutputAllocator, IsNeededWhereNothingBoundsTheSize) {
  int64_t x = 3;
  start({"x", OnnxValue::kInt64, {1}}, {{"fill", "ConstantOfShape", {"x"}, {"y"}}}, &x);
  EXPECT_EQ(context->getMaxOutputSize("y"), -1);
  int64_t y = 0;
  ASSERT_TRUE(context->setTensorAddress("y", &y));
  EXPECT_FALSE(context->enqueueV3(nullptr));
  expect_error({"'y'", "needs an output allocator"});
  ASSERT_TRUE(context->setOutputAllocator("y", &allocator) && context->enqueueV3(nullptr));
  EXPECT_THAT(allocator.values, ElementsAre(0, 0, 0));
}

TEST_F(OutputAllocator, ThatRefusesFailsOnlyThatRun) {
  start_non_zero();
  allocator.refuses = true;
  ASSERT_TRUE(context->setOutputAllocator("y", &allocator));
  EXPECT_FALSE(context->enqueueV3(nullptr));
  expect_error({"'y'", "16 bytes"});
  allocator.refuses = false;
  ASSERT_TRUE(context->enqueueV3(nullptr));
  EXPECT_THAT(allocator.values, ElementsAre(1, 3));
}

TEST_F(OutputAllocator, ServesAnOutputOfKnownShapeInEveryRun) {
  start({"x", OnnxValue::kFloat, {4}}, {{"copy", "Identity", {"x"}, {"y"}}}, floats.data());
  ASSERT_TRUE(context->setOutputAllocator("y", &allocator) && context->enqueueV3(nullptr));
  allocator.values.clear();
  ASSERT_TRUE(context->enqueueV3(nullptr));
  EXPECT_THAT(allocator.values, ElementsAre(0, 2, 0, 3));
}

}  // namespace
}  // namespace api_test
