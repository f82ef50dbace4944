#include "api/dense_model.h"

namespace api_test {
namespace {

class TimingCache : public ApiTest {
 protected:
  TimingCache() { parse(DenseModel().onnx(64)); }

  std::unique_ptr<ITimingCache> cache_of(const std::string& bytes) {
    return own(config->createTimingCache(bytes.data(), bytes.size()));
  }
  static std::string saved(const ITimingCache& cache) { return bytes_of(*own(cache.serialize())); }

  /// The cache that a build leaves.
  std::string filled() {
    EXPECT_TRUE(config->setTimingCache(*cache_of(""), false));
    EXPECT_NE(build(), nullptr);
    logger.take_warnings();
    return saved(*config->getTimingCache());
  }
};

TEST_F(TimingCache, GivesTheSameEngineAndHoldsNothingOfOtherModelsInIt) {
  const auto cache = cache_of("");
  ASSERT_TRUE(config->setTimingCache(*cache, false));
  const std::string engine = bytes_of(*build());
  const std::string first = saved(*cache);
  EXPECT_GT(first.size(), saved(*cache_of("")).size());

  const auto dense = std::exchange(network, own(builder->createNetworkV2(0)));
  add_relu();
  ASSERT_NE(build(), nullptr);
  EXPECT_GT(saved(*cache).size(), first.size());

  ASSERT_TRUE(config->setTimingCache(*cache_of(saved(*cache)), false));
  config->setFlag(BuilderFlag::kERROR_ON_TIMING_CACHE_MISS);
  EXPECT_TRUE(bytes_of(*own(builder->buildSerializedNetwork(*dense, *config))) == engine);
}

TEST_F(TimingCache, GuessesOfLevelZeroDoNotPassForMeasurements) {
  config->setBuilderOptimizationLevel(0);
  const std::string guesses = filled();
  config->setBuilderOptimizationLevel(3);
  ASSERT_NE(build(), nullptr);
  EXPECT_GT(saved(*config->getTimingCache()).size(), guesses.size());
}

TEST_F(TimingCache, CombinesAndResets) {
  const std::string wide = filled();
  config->setFlag(BuilderFlag::kFP16);
  const std::string narrow = filled();
  const auto one = cache_of(wide);
  ASSERT_TRUE(one->combine(*cache_of(narrow), false) && one->combine(*one, false));
  const std::string both = saved(*one);
  EXPECT_GT(both.size(), std::max(wide.size(), narrow.size()));
  ASSERT_TRUE(one->combine(*cache_of(wide), false));
  EXPECT_TRUE(saved(*one) == both);
  ASSERT_TRUE(one->reset());
  EXPECT_EQ(saved(*one), saved(*cache_of("")));
}

TEST_F(TimingCache, OneThatIsDamagedOrForeignIsEmptyWithAWarning) {
  const std::string whole = filled();
  std::string changed = whole;
  changed[whole.size() / 2] ^= 1;
  for (const std::string& bytes :
       {changed, whole.substr(0, whole.size() - 1), whole.substr(0, 20), std::string("TRT")}) {
    EXPECT_EQ(saved(*cache_of(bytes)), saved(*cache_of("")));
    EXPECT_THAT(logger.take_warnings(), ElementsAre(HasSubstr("timing cache is ignored")));
  }
  EXPECT_EQ(config->createTimingCache(nullptr, 5), nullptr);
  expect_error({"null"});
}

}  // namespace
}  // namespace api_test
