#include <algorithm>
#include <array>
#include <optional>

#include "api/fixture.h"

namespace api_test {
namespace {

using Runtime = ApiTest;

TEST_F(Runtime, EachProfileTakesItsOwnShapes) {
  add_relu(Dims{1, {-1}});
  add_profile("x", {1, {1}}, {1, {2}}, {1, {2}});
  add_profile("x", {1, {3}}, {1, {4}}, {1, {8}});
  const auto engine = build_and_load();
  const auto context = own(engine->createExecutionContext());
  EXPECT_EQ(engine->getNbOptimizationProfiles(), 2);
  EXPECT_FALSE(context->allInputDimensionsSpecified());
  EXPECT_THAT(shape_of(context->getTensorShape("y")), ElementsAre(-1));

  EXPECT_FALSE(context->setInputShape("x", {1, {3}}));
  expect_error({"'x'", "3"});
  ASSERT_TRUE(context->setOptimizationProfileAsync(1, nullptr));
  ASSERT_TRUE(context->setInputShape("x", {1, {3}}));
  EXPECT_THAT(run(*context, {{"x", {1, -2, 3}}})["y"], ElementsAre(1, 0, 3));

  EXPECT_FALSE(context->setOptimizationProfileAsync(2, nullptr));
  expect_error({"profile"});
}

TEST_F(Runtime, ExecuteV2BindsInOrderAndWaits) {
  add_relu();
  stoker::setDevice(*config, "cpu");
  const auto context = own(own(builder->buildEngineWithConfig(*network, *config))->createExecutionContext());
  std::array<float, 2> x{-1, 2};
  std::array<float, 2> y{};
  EXPECT_TRUE(context->executeV2(std::array<void*, 2>{x.data(), y.data()}.data()));
  EXPECT_THAT(y, ElementsAre(0, 2));
  EXPECT_FALSE(context->executeV2(nullptr));
  expect_error({"null"});
}

TEST_F(Runtime, TheProfilerAndTheInspectorSpeakInTheLayersNames) {
  struct Profiler : IProfiler {
    void reportLayerTime(const char* name, float /*ms*/) noexcept override { names.emplace_back(name); }
    std::vector<std::string> names;
  } profiler;
  add_relu();
  config->setProfilingVerbosity(ProfilingVerbosity::kDETAILED);
  const auto engine = build_and_load();
  const auto context = own(engine->createExecutionContext());
  context->setProfiler(&profiler);
  EXPECT_THAT(run(*context, {{"x", {-1, 2}}})["y"], ElementsAre(0, 2));
  EXPECT_THAT(profiler.names, ElementsAre("rectify"));
  context->setEnqueueEmitsProfile(false);
  run(*context, {{"x", {-1, 2}}});
  EXPECT_THAT(profiler.names, SizeIs(1));
  EXPECT_TRUE(context->reportToProfiler());
  EXPECT_THAT(profiler.names, SizeIs(2));

  const auto inspector = own(engine->createEngineInspector());
  EXPECT_EQ(engine->getNbLayers(), 1);
  EXPECT_THAT(inspector->getLayerInformation(0, LayerInformationFormat::kJSON), HasSubstr(R"("Name": "rectify")"));
  EXPECT_EQ(inspector->getLayerInformation(1, LayerInformationFormat::kJSON), nullptr);
  expect_error({"no layer 1"});
}

TEST_F(Runtime, TheInspectorFollowsTheVerbosityAndAContextsShapes) {
  constexpr auto kJson = LayerInformationFormat::kJSON;
  add_relu(Dims{1, {-1}});
  add_profile("x", {1, {1}}, {1, {2}}, {1, {100}});
  EXPECT_STREQ(own(build_and_load()->createEngineInspector())->getLayerInformation(0, kJson), R"("rectify")");

  config->setProfilingVerbosity(ProfilingVerbosity::kDETAILED);
  const auto engine = build_and_load();
  const auto inspector = own(engine->createEngineInspector());
  auto context = own(engine->createExecutionContext());
  ASSERT_TRUE(inspector->setExecutionContext(context.get()) && context->setInputShape("x", {1, {77}}));
  EXPECT_THAT(inspector->getLayerInformation(0, kJson), ContainsRegex(R"("Dimensions": \[\s*77\s*\])"));
  context.reset();
  EXPECT_THAT(inspector->getLayerInformation(0, kJson), ContainsRegex(R"("Dimensions": \[\s*2\s*\])"));
}

TEST_F(Runtime, AnEngineKeepsTheUsersMetadata) {
  add_relu();
  ASSERT_TRUE(stoker::setMetadata(*config, "labels", "cat,dog") && stoker::setMetadata(*config, "gone", "soon"));
  ASSERT_TRUE(stoker::setMetadata(*config, "gone", nullptr));
  const auto engine = build_and_load();
  EXPECT_STREQ(stoker::getMetadataKey(*engine, 0), "labels");
  EXPECT_EQ(stoker::getMetadataKey(*engine, 1), nullptr);
  EXPECT_STREQ(stoker::getMetadata(*engine, "labels"), "cat,dog");
  EXPECT_EQ(stoker::getMetadata(*engine, "gone"), nullptr);
}

TEST_F(Runtime, ADamagedEngineIsRefused) {
  add_relu();
  const auto file = build();
  EXPECT_EQ(runtime->deserializeCudaEngine(file->data(), file->size() / 2), nullptr);
  expect_error({"truncated"});
  EXPECT_EQ(runtime->deserializeCudaEngine(nullptr, 100), nullptr);
  expect_error({"null"});
}

TEST_F(Runtime, AContextOutlivesEverythingThatMadeIt) {
  auto short_lived = std::make_unique<RecordingLogger>();
  runtime = own(createInferRuntime(*short_lived));
  add_relu();
  auto file = build();
  std::string blob(static_cast<const char*>(file->data()), file->size());
  auto engine = own(runtime->deserializeCudaEngine(blob.data(), blob.size()));
  const auto context = own(engine->createExecutionContext());
  const char* name = engine->getIOTensorName(1);

  std::ranges::fill(blob, 0);
  short_lived.reset();
  runtime.reset();
  engine.reset();
  builder.reset();
  network.reset();
  file.reset();

  EXPECT_EQ(context->getEngine().getIOTensorName(1), name);
  EXPECT_FALSE(context->setTensorAddress("nobody hears of this", nullptr));
  EXPECT_THAT(run(*context, {{"x", {-1, 2}}})[name], ElementsAre(0, 2));
}

TEST_F(Runtime, ANewLoggerAtAnOldAddressHearsNothing) {
  std::optional<RecordingLogger> slot(std::in_place);
  runtime = own(createInferRuntime(*slot));
  slot.emplace();
  EXPECT_EQ(runtime->deserializeCudaEngine("", 0), nullptr);
  EXPECT_THAT(slot->take_errors(), IsEmpty());
}

TEST_F(Runtime, ANetworkAndItsConfigOutliveTheirBuilder) {
  add_relu(Dims{1, {-1}});
  add_profile("x", {1, {2}}, {1, {2}}, {1, {2}});
  builder = own(createInferBuilder(logger));
  EXPECT_THAT(shape_of(build_and_load()->getProfileShape("x", 0, OptProfileSelector::kOPT)), ElementsAre(2));
}

TEST_F(ApiTest, AnEngineCanShareItsFileWithoutACopy) {
  add_relu();
  auto file = build();
  const std::string path = TempDir() + "shared.engine";
  ASSERT_TRUE(stoker::save(*file, path.c_str()));
  const auto shared = own(stoker::load(*runtime, *file)), mapped = own(stoker::loadFile(*runtime, path.c_str()));
  ASSERT_TRUE(shared && mapped);
  EXPECT_EQ(own(shared->serialize())->data(), file->data());
  file.reset();
  ASSERT_EQ(std::remove(path.c_str()), 0);
  for (ICudaEngine* engine : {shared.get(), mapped.get()})
    EXPECT_THAT(run(*own(engine->createExecutionContext()), {{"x", {-1, 2}}})["y"], ElementsAre(0, 2));
  EXPECT_EQ(stoker::loadFile(*runtime, path.c_str()), nullptr);
  expect_error({path});
}

}  // namespace
}  // namespace api_test
