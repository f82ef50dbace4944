#include <array>

#include "api/fixture.h"

namespace api_test {
namespace {

using Legacy = ApiTest;

TEST_F(Legacy, BindingsAreNumberedThroughTheProfiles) {
  add_relu(Dims2(-1, 2));
  add_profile("x", Dims2(1, 2), Dims2(1, 2), Dims2(1, 2));
  add_profile("x", Dims2(2, 2), Dims2(2, 2), Dims2(4, 2));
  builder->setMaxBatchSize(1);
  config->setMaxWorkspaceSize(size_t{1} << 32);
  EXPECT_EQ(config->getMemoryPoolLimit(MemoryPoolType::kWORKSPACE), size_t{1} << 32);
  stoker::setDevice(*config, "cpu");
  ICudaEngine* engine = builder->buildEngineWithConfig(*network, *config);

  EXPECT_EQ(engine->getNbBindings(), 4);
  EXPECT_EQ(engine->getBindingIndex("y"), 1);
  EXPECT_EQ(engine->getBindingIndex("z"), -1);
  EXPECT_TRUE(engine->bindingIsInput(2) && !engine->bindingIsInput(3));
  EXPECT_EQ(engine->getBindingBytesPerComponent(1), 4);
  EXPECT_THAT(shape_of(engine->getBindingDimensions(1)), ElementsAre(-1, 2));
  EXPECT_THAT(shape_of(engine->getProfileDimensions(2, 1, OptProfileSelector::kMAX)), ElementsAre(4, 2));
  EXPECT_EQ(engine->getBindingName(4), nullptr);
  expect_error({"no tensor 4"});

  IExecutionContext* context = engine->createExecutionContext();
  ASSERT_TRUE(context->setOptimizationProfile(1) && context->setBindingDimensions(2, Dims2(2, 2)));
  EXPECT_THAT(shape_of(context->getStrides(3)), ElementsAre(2, 1));
  std::array<float, 4> x{-1, 2, 3, -4};
  std::array<float, 4> y{};
  EXPECT_TRUE(context->enqueueV2(std::array<void*, 4>{nullptr, nullptr, x.data(), y.data()}.data(), nullptr, nullptr));
  EXPECT_THAT(y, ElementsAre(0, 2, 3, 0));
  engine->destroy();
  context->destroy();
}

}  // namespace
}  // namespace api_test
