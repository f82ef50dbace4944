#include <NvInferPlugin.h>

#include <array>

#include "api/layer_fixture.h"
#include "api/onnx_model.h"
#include "api/plugins/host_plugins.h"

namespace api_test {
namespace {

using namespace host_plugins;
using enum ElementWiseOperation;

class Plugins : public LayerTest {
 protected:
  Plugins() {
    stoker::setDevice(*config, "cpu");
    stoker::setDevice(*runtime, "cpu");
    calls().clear();
  }

  IPluginV3Layer* add(IPluginV3&& plugin, ITensor& x, std::vector<ITensor*> shapes = {}) {
    return network->addPluginV3(std::array{&x}.data(), 1, shapes.data(), static_cast<int>(shapes.size()), plugin);
  }
  template <class Sum>
  IPluginV2Layer* add_sum(ITensor& x, float offset) {
    Sum plugin;
    plugin.state.offset = offset;
    return network->addPluginV2(std::array{&x}.data(), 1, plugin);
  }
};

TEST_F(Plugins, V3RunsBetweenOtherLayersAtEachShape) {
  const PluginRegistrar<V3Creator<Repeat>> registrar;
  auto* turned = network->addShuffle(input("x", Dims2(2, -1)));
  turned->setFirstTranspose({{1, 0}});
  auto* repeat = add(Repeat(2), result(turned));
  EXPECT_THAT(result_shape(repeat), ElementsAre(-1, 4));
  output("y", network->addUnary(result(repeat), UnaryOperation::kNEG));
  add_profile("x", Dims2(2, 1), Dims2(2, 2), Dims2(2, 3));
  add_profile("x", Dims2(2, 4), Dims2(2, 5), Dims2(2, 6));
  const auto context = own(build_and_load()->createExecutionContext());
  EXPECT_EQ(calls()["workspace"], 6 * 4 * sizeof(float));

  context->setInputShape("x", Dims2(2, 1));
  for (int repetition = 0; repetition < 3; ++repetition)
    EXPECT_THAT(run(*context, {{"x", {1, 2}}})["y"], ElementsAre(-1, -2, -1, -2));
  context->setInputShape("x", Dims2(2, 2));
  EXPECT_THAT(run(*context, {{"x", {1, 2, 3, 4}}})["y"], ElementsAre(-1, -3, -1, -3, -2, -4, -2, -4));
  EXPECT_EQ(calls()["onShapeChange"], 2);
}

TEST_F(Plugins, EachContextHasItsOwnCloneAndAllAreFreed) {
  const PluginRegistrar<V3Creator<Repeat>> registrar;
  ITensor& runs = *add(Repeat(1), constant(Dims2(1, 1), {1}))->getOutput(1);
  runs.setName("runs");
  network->markOutput(runs);
  auto engine = build_and_load();
  auto first = own(engine->createExecutionContext());
  auto second = own(engine->createExecutionContext());
  parser.reset();
  network.reset();
  engine.reset();
  run(*first, {});
  EXPECT_THAT(run(*first, {})["runs"], ElementsAre(2));
  EXPECT_THAT(run(*second, {})["runs"], ElementsAre(1));
  first.reset();
  second.reset();
  EXPECT_EQ(calls()["alive"], 0);
}

TEST_F(Plugins, ShapeInputsAndDataDecideShapes) {
  const PluginRegistrar<V3Creator<Repeat>> repeats;
  const PluginRegistrar<V3Creator<Above>> thresholds;
  expect(add(Repeat(0), input("row", Dims2(1, 2)), {&integers(Dims{1, {1}}, {3})}), {1, 6}, {1, 2, 1, 2, 1, 2});
  auto* above = add(Above(2.5), input("x", Dims{1, {5}}));
  expect(network->addUnary(result(above), UnaryOperation::kNEG), {-1}, {-5, -3, -4});
  expect(*above->getOutput(1), {}, {3});
  check({{"row", {1, 2}}, {"x", {5, 1, 3, 2, 4}}});
  EXPECT_EQ(calls()["tactic"], 9);
}

TEST_F(Plugins, AProfileBoundsAShapeInput) {
  const PluginRegistrar<V3Creator<Repeat>> registrar;
  ITensor& times = input("times", Dims{1, {1}}, DataType::kINT32);
  output("y", add(Repeat(0), input("x", Dims2(1, 2)), {&times}));
  EXPECT_TRUE(times.isShapeTensor());
  IOptimizationProfile* profile = builder->createOptimizationProfile();
  for (const int32_t value : {1, 2, 3})
    profile->setShapeValues("times", static_cast<OptProfileSelector>(value - 1), &value, 1);
  config->addOptimizationProfile(profile);
  const auto context = own(build_and_load()->createExecutionContext());
  EXPECT_EQ(calls()["workspace"], 3 * 2 * sizeof(float));

  std::array<float, 2> x{1, 2};
  std::array<float, 6> y{};
  int32_t three = 3;
  EXPECT_TRUE(context->executeV2(std::array<void*, 3>{&three, x.data(), y.data()}.data()));
  EXPECT_THAT(y, ElementsAre(1, 2, 1, 2, 1, 2));
}

TEST_F(Plugins, V2IsConfiguredSerialisedAndInitialisedOnce) {
  const PluginRegistrar<V2Creator<DynamicSum>> dynamic;
  const PluginRegistrar<V2Creator<BatchedSum>> batched;
  ITensor& x = input("x", Dims2(-1, 3));
  expect(add_sum<DynamicSum>(x, 100), {-1, 1}, {106, 115});
  expect(add_sum<BatchedSum>(x, 200), {-1, 1}, {206, 215});
  add_profile("x", Dims2(1, 3), Dims2(3, 3), Dims2(4, 3));
  auto context = own(build_and_load()->createExecutionContext());
  context->setInputShape("x", Dims2(2, 3));
  check(*context, {{"x", counting(6)}});
  context.reset();
  EXPECT_EQ(calls(), (std::map<std::string, int>{
                         {"alive", 2}, {"initialize", 2}, {"terminate", 2}, {"attach", 2}, {"detach", 2}}));
}

// The fixture has Repeat(2) and a DynamicSum with an offset of 100 on `x`, and Above(2.5) on `row`. It must open for
// ever, so it is never written again.
TEST_F(Plugins, InAnEngineOfFormatVersionOneRun) {
  const PluginRegistrar<V3Creator<Repeat>> repeats;
  const PluginRegistrar<V3Creator<Above>> thresholds;
  const PluginRegistrar<V2Creator<DynamicSum>> sums;
  const auto engine = own(stoker::loadFile(*runtime, STOKER_FIXTURES "/format_1_plugins.engine"));
  ASSERT_TRUE(engine);
  const auto context = own(engine->createExecutionContext());
  context->setInputShape("x", Dims2(1, 3));
  Feed outputs = run(*context, {{"x", {1, 2, 3}}, {"row", {5, 1, 3, 2, 4}}});
  EXPECT_THAT(outputs["repeated"], ElementsAre(1, 2, 3, 1, 2, 3));
  EXPECT_THAT(outputs["above"], ElementsAre(5, 3, 4));
  EXPECT_THAT(outputs["sums"], ElementsAre(106));
}

TEST_F(Plugins, TypesAreConvertedToThoseThatAPluginTakes) {
  const PluginRegistrar<V2Creator<DynamicSum>> registrar;
  config->setFlag(BuilderFlag::kFP16);
  ITensor& product =
      result(network->addMatrixMultiply(input("x", Dims2(16, 16)), MatrixOperation::kNONE,
                                        constant(Dims2(16, 16), Floats(256, 0.5)), MatrixOperation::kNONE));
  expect(network->addMatrixMultiply(result(add_sum<DynamicSum>(product, 1)), MatrixOperation::kNONE,
                                    constant(Dims2(1, 16), Floats(16, 2)), MatrixOperation::kNONE),
         {16, 16}, Floats(256, 258));
  expect(add_sum<DynamicSum>(input("half", Dims2(1, 2), DataType::kHALF), 0), {1, 1}, {3.5});
  check({{"x", Floats(256, 1)}, {"half", {1, 2.5}}});

  EXPECT_EQ(result(add_sum<DynamicSum>(input("whole", Dims2(1, 2), DataType::kINT64), 0)).getDimensions().nbDims, -1);
  expect_error({"'DynamicSum'", "supports none", "(INT64, INT64), (INT32, INT32)"});
}

TEST_F(Plugins, APluginRunsInsideALoop) {
  const PluginRegistrar<V2Creator<DynamicSum>> registrar;
  ILoop* loop = network->addLoop();
  loop->addTripLimit(input("trips", Dims{}, DataType::kINT32), TripLimit::kCOUNT);
  auto* state = loop->addRecurrence(input("x", Dims2(1, 2)));
  state->setInput(1, combine(result(state), kSUM, result(add_sum<DynamicSum>(result(state), 0))));
  expect(loop->addLoopOutput(result(state), LoopOutput::kLAST_VALUE), {1, 2}, {13, 14});
  check({{"x", {1, 2}}, {"trips", {2}}});
}

TEST_F(Plugins, FailuresNameThePluginAndLeaveTheObjectsUsable) {
  auto* repeat = add(Repeat(2), input("cube", Dims3(1, 1, 1)));
  repeat->setName("twice");
  output("y", repeat);
  EXPECT_EQ(build(), nullptr);
  expect_error({"'twice'", "getOutputShapes", "'Repeat'", "status 7"});

  network->getInput(0)->setDimensions(Dims2(1, 1));
  const auto file = build();
  ASSERT_NE(file, nullptr);
  EXPECT_EQ(load(*file), nullptr);
  expect_error({"'twice'", "'Repeat' (version 1) is not registered", "loadLibrary"});

  const PluginRegistrar<V3Creator<Repeat>> registrar;
  const auto context = own(load(*file)->createExecutionContext());
  float x = -1;
  std::array<float, 2> y{};
  EXPECT_FALSE(context->executeV2(std::array<void*, 2>{&x, y.data()}.data()));
  expect_error({"enqueue", "'Repeat'", "status 42"});
  EXPECT_THAT(run(*context, {{"cube", {3}}})["y"], ElementsAre(3, 3));
}

TEST_F(Plugins, TheRegistryKeepsVersionsAndNamespacesApart) {
  IPluginRegistry& registry = builder->getPluginRegistry();
  V2Creator<DynamicSum> plain, spaced, twin;
  EXPECT_TRUE(registry.registerCreator(plain, "") && registry.registerCreator(spaced, "mine"));
  EXPECT_FALSE(registry.registerCreator(twin, "mine"));
  expect_error({"'DynamicSum' (version 2, namespace 'mine') is registered already"});
  EXPECT_EQ(registry.getPluginCreator("DynamicSum", "2"), &plain);
  EXPECT_EQ(registry.getCreator("DynamicSum", "2", "mine"), &spaced);
  EXPECT_EQ(registry.getCreator("DynamicSum", "1"), nullptr);
  EXPECT_STREQ(spaced.getPluginNamespace(), "mine");
  int32_t count = 0;
  IPluginCreator* const* list = registry.getPluginCreatorList(&count);
  EXPECT_THAT(std::vector(list, list + count), IsSupersetOf({&plain, &spaced}));

  EXPECT_FALSE(parse(onnx_model({{"x", OnnxValue::kFloat, {1, 2}}}, {{"sum", "DynamicSum", {"x"}, {"y"}}}, {{"y"}})));
  expect_error({"node 'sum'", "(version 1) is not registered, though plugin 'DynamicSum' (version 2) is"});
  EXPECT_TRUE(registry.deregisterCreator(plain) && registry.deregisterCreator(spaced));
  EXPECT_FALSE(registry.deregisterCreator(twin));
}

TEST_F(Plugins, AResourceIsSharedUntilItsLastRelease) {
  struct Resource : IPluginResource, Counted {
    IPluginResource* clone() noexcept override { return new Resource; }
    int32_t release() noexcept override { return calls()["release"]++; }
  } prototype;
  IPluginRegistry& registry = *getPluginRegistry();
  IPluginResource* shared = registry.acquirePluginResource("table", &prototype);
  EXPECT_EQ(registry.acquirePluginResource("table", &prototype), shared);
  EXPECT_EQ(registry.releasePluginResource("table"), 0);
  EXPECT_EQ(calls()["alive"], 2);
  EXPECT_EQ(registry.releasePluginResource("table"), 0);
  EXPECT_EQ(calls(), (std::map<std::string, int>{{"alive", 1}, {"release", 1}}));
}

TEST_F(Plugins, LibrariesOfBothStylesAreLoadedAndDeregistered) {
  IPluginRegistry& registry = *getPluginRegistry();
  for (const char* path : {REGISTERING_LIBRARY, LISTING_LIBRARY, REGISTERING_LIBRARY}) {
    EXPECT_FALSE(parser->supportsOperator("Repeat"));
    const PluginLibraryHandle library = registry.loadLibrary(path);
    EXPECT_EQ(registry.loadLibrary(path), library);
    EXPECT_TRUE(parser->supportsOperator("Repeat") && registry.getPluginCreator("DynamicSum", "2"));
    registry.deregisterLibrary(library);
  }
  EXPECT_THAT(logger.take_warnings(), Contains("The library has found the logger"));
  EXPECT_EQ(registry.loadLibrary("missing.so"), nullptr);
  expect_error({"missing.so"});
}

TEST_F(Plugins, AParsedNodeIsAPluginLayer) {
  const PluginRegistrar<V3Creator<Above>> registrar;
  ASSERT_TRUE(parse(onnx_model({{"x", OnnxValue::kFloat, {3}}}, {{"positive", "Above", {"x"}, {"y"}}}, {{"y"}})));
  ASSERT_EQ(network->getLayer(0)->getType(), LayerType::kPLUGIN_V3);
  EXPECT_NE(dynamic_cast<Above*>(&static_cast<IPluginV3Layer*>(network->getLayer(0))->getPlugin()), nullptr);
  EXPECT_THAT(evaluate({{"x", {1, -2, 3}}})["y"], ElementsAre(1, 3));
}

TEST_F(Plugins, EfficientNmsIsFoundInTheRegistry) {
  ASSERT_TRUE(initLibNvInferPlugins(&logger, "") && initLibNvInferPlugins(&logger, ""));
  EXPECT_NE(getPluginRegistry()->getCreator("MultiscaleDeformableAttnPlugin_TRT", "1"), nullptr);
  const float half = 0.5;
  const int32_t two = 2;
  const std::array fields{PluginField("score_threshold", &half, PluginFieldType::kFLOAT32, 1),
                          PluginField("iou_threshold", &half, PluginFieldType::kFLOAT32, 1),
                          PluginField("max_output_boxes", &two, PluginFieldType::kINT32, 1)};
  const PluginFieldCollection collection{fields.size(), fields.data()};
  IPluginV2* plugin = getPluginRegistry()->getPluginCreator("EfficientNMS_TRT", "1")->createPlugin("nms", &collection);
  auto* layer = network->addPluginV2(
      std::array{&input("boxes", Dims3(1, 3, 4)), &input("scores", Dims3(1, 3, 1))}.data(), 2, *plugin);
  plugin->destroy();
  expect(layer, {1, 1}, {2});
  expect(*layer->getOutput(2), {1, 2}, {0.9, 0.6});
  check({{"boxes", {0, 0, 10, 10, 0, 1, 10, 11, 20, 20, 30, 30}}, {"scores", {0.8, 0.9, 0.6}}});
}

}  // namespace
}  // namespace api_test
