#include <array>

#include "api/fixture.h"
#include "api/onnx_model.h"

namespace api_test {
namespace {

using enum OptProfileSelector;

/// y = Expand(x, size), on the default device.
class ShapeInputs : public ApiTest {
 protected:
  ShapeInputs() {
    EXPECT_TRUE(parse(onnx_model({{"x", OnnxValue::kFloat, {1}}, {"size", OnnxValue::kInt64, {2}}},
                                 {{"expand", "Expand", {"x", "size"}, {"y"}}}, {{"y"}})));
    config->addOptimizationProfile(profile);
    for (const auto& [select, values] : {std::pair{kMIN, std::array{1, 1}}, {kOPT, {2, 3}}, {kMAX, {4, 5}}})
      EXPECT_TRUE(profile->setShapeValues("size", select, values.data(), 2));
  }

  IOptimizationProfile* profile = builder->createOptimizationProfile();
};

TEST_F(ShapeInputs, LieOnTheHostAndKeepTheirBounds) {
  EXPECT_EQ(profile->getNbShapeValues("size"), 2);
  EXPECT_EQ(profile->getNbShapeValues("x"), -1);
  EXPECT_EQ(profile->getShapeValuesV2("size", kOPT)[1], 3);
  const auto engine = build_and_load();
  EXPECT_EQ(engine->getTensorLocation("size"), TensorLocation::kHOST);
  EXPECT_TRUE(engine->isShapeInferenceIO("size"));
  EXPECT_FALSE(engine->isShapeInferenceIO("x"));
  EXPECT_EQ(engine->getProfileTensorValues("size", 0, kMAX)[1], 5);
  EXPECT_EQ(engine->getProfileTensorValuesV2("size", 0, kOPT)[0], 2);
  EXPECT_EQ(engine->getProfileTensorValuesV2("x", 0, kOPT), nullptr);
  expect_error({"'x' is not a shape input"});
}

TEST_F(ShapeInputs, DecideShapesBeforeEachRun) {
  const auto engine = build_and_load();
  const auto context = own(engine->createExecutionContext());
  EXPECT_THAT(shape_of(context->getTensorShape("y")), ElementsAre(-1, -1));
  EXPECT_EQ(context->getMaxOutputSize("y"), 20 * sizeof(float));
  EXPECT_FALSE(context->allInputShapesSpecified());
  EXPECT_EQ(context->inferShapes(0, nullptr), 1);

  const auto device = own(stoker::openDevice(*engine));
  const auto stream = own(device->createStream());
  const auto x = own(device->allocate(sizeof(float))), y = own(device->allocate(20 * sizeof(float)));
  std::array<int64_t, 2> size{};
  ASSERT_TRUE(context->setTensorAddress("size", size.data()) && context->setTensorAddress("x", x->data()) &&
              context->setTensorAddress("y", y->data()));
  // Each run fills less of y than the last, with a value of its own.
  Floats wanted(20), found(20);
  for (const std::array<int64_t, 2> next : {std::array<int64_t, 2>{4, 5}, {2, 3}, {1, 2}}) {
    size = next;
    const auto value = static_cast<float>(size[1]);
    std::fill_n(wanted.begin(), size[0] * size[1], value);
    ASSERT_TRUE(stream->copy(x->data(), &value, sizeof(value)) && context->enqueueV3(stream->get()) &&
                stream->copy(found.data(), y->data(), 20 * sizeof(float)) && stream->synchronize());
    EXPECT_EQ(found, wanted);
    EXPECT_THAT(shape_of(context->getTensorShape("y")), ElementsAreArray(size));
  }
  size = {5, 1};
  EXPECT_FALSE(context->enqueueV3(stream->get()));
  expect_error({"element 0 of shape input 'size' is 5", "1 to 4"});
}

TEST_F(ShapeInputs, AreCopiedByTheCallsOfTensorRt8) {
  const auto engine = build_and_load();
  const auto context = own(engine->createExecutionContext());
  EXPECT_EQ(engine->getProfileShapeValues(0, 1, kMAX)[1], 5);
  std::array size{3, 2};
  EXPECT_FALSE(context->setInputShapeBinding(0, size.data()));
  expect_error({"'x' is not a shape input"});
  ASSERT_TRUE(context->setInputShapeBinding(1, size.data()));
  size = {};
  const auto memory = own(own(stoker::openDevice(*engine))->allocate(512));
  EXPECT_TRUE(context->executeV2(
      std::array<void*, 3>{memory->data(), nullptr, static_cast<char*>(memory->data()) + 256}.data()));
  EXPECT_THAT(shape_of(context->getBindingDimensions(2)), ElementsAre(3, 2));
  EXPECT_TRUE(context->getShapeBinding(1, size.data()));
  EXPECT_THAT(size, ElementsAre(3, 2));
}

TEST_F(ShapeInputs, CannotLieOnAGpu) {
  const auto engine = build_and_load();
  const auto device = own(stoker::openDevice(*engine));
  if (!device->isGpu()) GTEST_SKIP() << "there is no GPU";
  EXPECT_FALSE(own(engine->createExecutionContext())->setTensorAddress("size", own(device->allocate(16))->data()));
  expect_error({"'size'", "host pointer"});
}

TEST_F(ShapeInputs, NeedValuesThatFit) {
  const int64_t one = 1;
  EXPECT_FALSE(profile->setShapeValuesV2("size", kMIN, &one, 1));
  expect_error({"has 2 shape values already"});
  for (const auto select : {kMIN, kOPT, kMAX}) profile->setShapeValuesV2("x", select, &one, 1);
  EXPECT_EQ(build(), nullptr);
  expect_error({"'x'", "INT32 or INT64"});
}

/// On the CPU, so that tensors are plain arrays.
TEST_F(ApiTest, AnAliasedOutputUpdatesItsInput) {
  stoker::setDevice(*config, "cpu");
  stoker::setDevice(*runtime, "cpu");
  ASSERT_TRUE(parse(
      onnx_model({{"past", OnnxValue::kFloat, {4}}, {"at", OnnxValue::kInt64, {1}}, {"x", OnnxValue::kFloat, {1}}},
                 {{"write", "ScatterElements", {"past", "at", "x"}, {"present"}}}, {{"present"}})));
  ASSERT_TRUE(stoker::setOutputAlias(*config, "present", "past"));
  const auto engine = build_and_load();
  EXPECT_STREQ(engine->getAliasedInputTensor("present"), "past");
  EXPECT_EQ(engine->getAliasedInputTensor("past"), nullptr);
  EXPECT_EQ(engine->getNbLayers(), 1);

  const auto context = own(engine->createExecutionContext());
  Floats cache(4), elsewhere(4);
  int64_t at = 0;
  float x = 0;
  ASSERT_TRUE(context->setTensorAddress("past", cache.data()) && context->setTensorAddress("at", &at) &&
              context->setTensorAddress("x", &x));
  for (; at < 3; ++at) {
    x += 2;
    ASSERT_TRUE(context->enqueueV3(nullptr));
  }
  EXPECT_THAT(cache, ElementsAre(2, 4, 6, 0));

  ASSERT_TRUE(context->setTensorAddress("present", elsewhere.data()));
  EXPECT_FALSE(context->enqueueV3(nullptr));
  expect_error({"'present' aliases input 'past'"});
  ASSERT_TRUE(context->setTensorAddress("present", cache.data()) && context->setTensorAddress("x", &cache[1]));
  EXPECT_FALSE(context->enqueueV3(nullptr));
  expect_error({"overlaps input 'x'"});
}

}  // namespace
}  // namespace api_test
