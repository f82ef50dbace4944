#include <bit>
#include <cmath>
#include <string>
#include <vector>

#include "api/fixture.h"

namespace api_test {
namespace {

/// Serves batches from host memory, so the build must be on the CPU.
template <class Base>
class Feeder : public Base {
 public:
  int32_t getBatchSize() const noexcept override { return 1; }
  bool getBatch(void** bindings, const char** names, int32_t count) noexcept override {
    EXPECT_EQ(count, 1);
    EXPECT_STREQ(names[0], "x");
    if (served == batches.size()) return false;
    bindings[0] = batches[served++].data();
    return true;
  }
  const void* readCalibrationCache(size_t& length) noexcept override {
    length = cache.size();
    return cache.empty() ? nullptr : cache.data();
  }
  void writeCalibrationCache(const void* text, size_t length) noexcept override {
    cache.assign(static_cast<const char*>(text), length);
  }

  std::vector<Floats> batches{{1, 2, 3, 4}, {0, 0, 1, -127}};
  size_t served = 0;
  std::string cache;
};

class Calibrator : public ApiTest {
 protected:
  Calibrator() {
    ITensor* matrix = network->addConstant(Dims2(2, 8), weights(elements_))->getOutput(0);
    output("y", network->addMatrixMultiply(input("x", Dims2(-1, 2)), MatrixOperation::kNONE, *matrix,
                                           MatrixOperation::kNONE));
    stoker::setDevice(*config, "cpu");
    config->setFlag(BuilderFlag::kINT8);
  }

  bool builds_with(IInt8Calibrator& calibrator) {
    config->setInt8Calibrator(&calibrator);
    return own(builder->buildSerializedNetwork(*network, *config)) != nullptr;
  }

 private:
  Floats elements_ = Floats(16, 1);
};

TEST_F(Calibrator, WritesACacheThatSparesTheNextBuildItsBatches) {
  add_profile("x", Dims2(1, 2), Dims2(2, 2), Dims2(8, 2));
  Feeder<IInt8MinMaxCalibrator> calibrator;
  ASSERT_TRUE(builds_with(calibrator));
  EXPECT_EQ(calibrator.cache, "TRT-101600-MinMaxCalibration\nx: 3f800000\n");
  calibrator.served = 0;
  ASSERT_TRUE(builds_with(calibrator));
  EXPECT_EQ(calibrator.served, 0);
}

TEST_F(Calibrator, BatchesHaveTheShapeOfTheCalibrationProfile) {
  add_profile("x", Dims2(1, 2), Dims2(1, 2), Dims2(8, 2));
  IOptimizationProfile* profile = builder->createOptimizationProfile();
  for (const auto bound : {OptProfileSelector::kMIN, OptProfileSelector::kOPT, OptProfileSelector::kMAX})
    profile->setDimensions("x", bound, Dims2(2, 2));
  ASSERT_TRUE(config->setCalibrationProfile(profile));
  Feeder<IInt8MinMaxCalibrator> calibrator;
  ASSERT_TRUE(builds_with(calibrator));
  EXPECT_THAT(calibrator.cache, EndsWith("x: 3f800000\n"));
}

TEST_F(Calibrator, TheLegacyKindKeepsItsQuantile) {
  struct Legacy : Feeder<IInt8LegacyCalibrator> {
    double getQuantile() const noexcept override { return 0.8; }
    double getRegressionCutoff() const noexcept override { return 1; }
    const void* readHistogramCache(size_t& /*length*/) noexcept override { return nullptr; }
    void writeHistogramCache(const void* /*cache*/, size_t /*length*/) noexcept override {}
  } calibrator;
  add_profile("x", Dims2(2, 2), Dims2(2, 2), Dims2(2, 2));
  stoker::setCalibrationTolerance(*config, INFINITY);  // the quantile clips far too much for any other
  ASSERT_TRUE(builds_with(calibrator));
  const auto bits =
      static_cast<uint32_t>(std::stoul(calibrator.cache.substr(calibrator.cache.rfind(' ')), nullptr, 16));
  EXPECT_NEAR(127 * std::bit_cast<float>(bits), 4, 0.05);
}

TEST_F(Calibrator, WithNothingToOfferFailsTheBuild) {
  add_profile("x", Dims2(2, 2), Dims2(2, 2), Dims2(2, 2));
  Feeder<IInt8EntropyCalibrator2> calibrator;
  calibrator.batches.clear();
  EXPECT_FALSE(builds_with(calibrator));
  expect_error({"neither a cache nor a batch"});
}

}  // namespace
}  // namespace api_test
