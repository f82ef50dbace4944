#include "api/fixture.h"

namespace api_test {
namespace {

using Builder = ApiTest;

TEST_F(Builder, ALargeSegmentationNetworkBuildsAndRunsInEveryPrecision) {
  constexpr int kSide = 1152;
  const Floats mean(3 * 4 * 4 * 8, 1.0F / 16);
  auto* patches = network->addConvolutionNd(input("x", Dims4(1, 3, kSide, kSide)), 8, DimsHW(4, 4), weights(mean), {});
  patches->setStrideNd(DimsHW(4, 4));
  auto* active = network->addActivation(*patches->getOutput(0), ActivationType::kRELU);
  output("y", network->addConvolutionNd(*active->getOutput(0), 1, DimsHW(1, 1), weights(Floats(8, 0.5)), {}));

  for (const int flag : {-1, int(BuilderFlag::kTF32), int(BuilderFlag::kFP16), int(BuilderFlag::kBF16)}) {
    config->setFlags(flag < 0 ? 0 : 1U << flag);
    EXPECT_TRUE(evaluate({{"x", Floats(3 * kSide * kSide, 1)}})["y"] == Floats(kSide * kSide / 16, 12)) << flag;
  }
}

TEST_F(Builder, WhatCannotBeHonouredIsRefusedByName) {
  add_relu();
  config->setFlag(BuilderFlag::kSAFETY_SCOPE);
  EXPECT_EQ(build(), nullptr);
  expect_error({"kSAFETY_SCOPE"});
  config->setFlags(0);
  config->setDefaultDeviceType(DeviceType::kDLA);
  EXPECT_EQ(build(), nullptr);
  expect_error({"DLA"});
  config->setMemoryPoolLimit(MemoryPoolType::kDLA_LOCAL_DRAM, 1);
  expect_error({"kWORKSPACE"});
  EXPECT_FALSE(config->setTacticSources(1U << 9));
  expect_error({"tactic source 9"});
}

TEST_F(Builder, AStronglyTypedNetworkRefusesFp16) {
  network = own(builder->createNetworkV2(1U << int(NetworkDefinitionCreationFlag::kSTRONGLY_TYPED)));
  add_relu();
  EXPECT_NE(build(), nullptr);
  config->setFlag(BuilderFlag::kFP16);
  EXPECT_EQ(build(), nullptr);
  expect_error({"strongly typed"});
}

TEST_F(Builder, AWorkspaceLimitIsNotAnAllocation) {
  add_relu();
  config->setMemoryPoolLimit(MemoryPoolType::kWORKSPACE, size_t{1} << 50);
  EXPECT_LT(own(builder->buildEngineWithConfig(*network, *config))->getDeviceMemorySize(), 1 << 20);
}

TEST_F(Builder, AnIncompleteProfileSaysWhatItLacks) {
  add_relu(Dims2(-1, 2));
  IOptimizationProfile* profile = builder->createOptimizationProfile();
  config->addOptimizationProfile(profile);
  profile->setDimensions("x", OptProfileSelector::kMIN, Dims2(1, 2));
  profile->setDimensions("x", OptProfileSelector::kOPT, Dims2(1, 2));
  EXPECT_FALSE(profile->isValid());
  EXPECT_EQ(build(), nullptr);
  expect_error({"kMAX", "'x'"});

  profile->setDimensions("x", OptProfileSelector::kMAX, Dims2(4, 2));
  EXPECT_TRUE(profile->isValid());
  EXPECT_THAT(shape_of(build_and_load()->getProfileShape("x", 0, OptProfileSelector::kMAX)), ElementsAre(4, 2));
}

struct Monitor : IProgressMonitor {
  void phaseStart(const char* phase, const char* /*parent*/, int32_t steps) noexcept override {
    EXPECT_EQ(std::exchange(open, phase), "");
    next = 0;
    total = steps;
  }
  bool stepComplete(const char* phase, int32_t step) noexcept override {
    EXPECT_EQ(open, phase);
    EXPECT_EQ(step, next++);
    EXPECT_LT(step, total);
    ++steps_heard;
    return !cancels;
  }
  void phaseFinish(const char* phase) noexcept override { EXPECT_EQ(std::exchange(open, ""), phase); }

  bool cancels = false;
  std::string open;
  int next = 0, total = 0, steps_heard = 0;
};

TEST_F(Builder, AMonitorHearsWholePhasesAndCanCancel) {
  add_relu();
  Monitor monitor;
  config->setProgressMonitor(&monitor);
  EXPECT_NE(build(), nullptr);
  EXPECT_GT(monitor.steps_heard, 0);
  EXPECT_EQ(monitor.open, "");

  monitor.cancels = true;
  EXPECT_EQ(build(), nullptr);
  expect_error({"cancel"});
  EXPECT_EQ(monitor.open, "");
}

}  // namespace
}  // namespace api_test
