// Each kind of layer, against values worked out by hand.
#include <array>
#include <cmath>
#include <numeric>

#include "api/layer_fixture.h"

namespace api_test {
namespace {

using LayerKinds = LayerTest;

TEST_F(LayerKinds, WindowsSpreadBlendAndNormalise) {
  ITensor& x = input("x", Dims4(1, 1, 1, 3));
  auto* spread = network->addDeconvolutionNd(x, 1, DimsHW(1, 3), weights({1, 10, 100}), weights({0.5}));
  spread->setStrideNd(DimsHW(1, 2));
  spread->setPrePadding(DimsHW(0, 1));
  expect(spread, {1, 1, 1, 6}, {10.5, 102.5, 20.5, 203.5, 30.5, 300.5});

  auto* rounded = network->addConvolutionNd(x, 1, DimsHW(1, 2), {}, {});
  rounded->setInput(1, constant(Dims4(1, 1, 1, 2), {1, 10}));
  rounded->setStrideNd(DimsHW(1, 2));
  rounded->setPaddingMode(PaddingMode::kEXPLICIT_ROUND_UP);
  expect(rounded, {1, 1, 1, 2}, {21, 3});

  auto* blend = network->addPoolingNd(x, PoolingType::kMAX_AVERAGE_BLEND, DimsHW(1, 3));
  blend->setBlendFactor(0.25);
  expect(blend, {1, 1, 1, 1}, {2.75});

  ITensor& channels = reshaped(x, Dims4(1, 3, 1, 1));
  expect(network->addLRN(channels, 3, 3, 1, 2), {1, 3, 1, 1}, {1 / 7.0F, 2 / 16.0F, 3 / 15.0F});
  expect(network->addPaddingNd(x, DimsHW(0, -1), DimsHW(1, 1)), {1, 1, 2, 3}, {2, 3, 0, 0, 0, 0});
  check({{"x", {1, 2, 3}}});
}

TEST_F(LayerKinds, ResizeAndGridSampleReadWhereTheirModesSay) {
  ITensor& x = input("x", Dims4(1, 1, 1, 2));
  const auto resize = [&](InterpolationMode mode, ResizeCoordinateTransformation transform, int width) {
    auto* layer = network->addResize(x);
    layer->setResizeMode(mode);
    layer->setCoordinateTransformation(transform);
    layer->setOutputDimensions(Dims4(1, 1, 1, width));
    return layer;
  };
  using enum InterpolationMode;
  using enum ResizeCoordinateTransformation;
  auto* doubled = network->addResize(x);
  doubled->setScales(Floats{1, 1, 1, 2}.data(), 4);
  expect(doubled, {1, 1, 1, 4}, {0, 0, 12, 12});
  expect(resize(kLINEAR, kALIGN_CORNERS, 4), {1, 1, 1, 4}, {0, 4, 8, 12});
  expect(resize(kLINEAR, kHALF_PIXEL, 4), {1, 1, 1, 4}, {0, 3, 9, 12});
  expect(resize(kLINEAR, kHALF_PIXEL, 1), {1, 1, 1, 1}, {6});
  auto* upper = resize(kLINEAR, kHALF_PIXEL, 1);
  upper->setSelectorForSinglePixel(ResizeSelector::kUPPER);
  expect(upper, {1, 1, 1, 1}, {0});
  auto* rounded = resize(kNEAREST, kASYMMETRIC, 1);
  rounded->setNearestRounding(ResizeRoundMode::kHALF_UP);
  rounded->setInput(1, integers(Dims{1, {4}}, {1, 1, 1, 4}));
  expect(rounded, {1, 1, 1, 4}, {0, 12, 12, 12});

  ITensor& grid = constant(Dims4(1, 1, 2, 2), {0, 0, 3, 0});
  expect(network->addGridSample(x, grid), {1, 1, 1, 2}, {6, 0});
  auto* clamped = network->addGridSample(x, grid);
  EXPECT_TRUE(clamped->setSampleMode(SampleMode::kCLAMP));
  expect(clamped, {1, 1, 1, 2}, {6, 12});
  EXPECT_FALSE(clamped->setSampleMode(SampleMode::kWRAP));
  expect_error({"cannot take"});
  check({{"x", {0, 12}}});
}

TEST_F(LayerKinds, SlicesReadOutsideAsTheirModesSay) {
  ITensor& x = input("x", Dims2(1, 3));
  const auto slice = [&](SampleMode mode) {
    auto* layer = network->addSlice(x, Dims2(0, -2), Dims2(1, 7), Dims2(1, 1));
    layer->setMode(mode);
    return layer;
  };
  expect(slice(SampleMode::kWRAP), {1, 7}, {2, 3, 1, 2, 3, 1, 2});
  expect(slice(SampleMode::kCLAMP), {1, 7}, {1, 1, 1, 2, 3, 3, 3});
  expect(slice(SampleMode::kREFLECT), {1, 7}, {3, 2, 1, 2, 3, 2, 1});
  auto* filled = slice(SampleMode::kFILL);
  filled->setInput(4, constant(Dims{}, {9}));
  expect(filled, {1, 7}, {9, 9, 1, 2, 3, 9, 9});
  auto* backwards = network->addSlice(x, Dims{1, {2}}, Dims{1, {2}}, Dims{1, {-2}});
  backwards->setAxes(Dims{1, {1}});
  expect(backwards, {1, 2}, {3, 1});
  check({{"x", {1, 2, 3}}});

  EXPECT_EQ(result(slice(SampleMode::kSTRICT_BOUNDS)).getDimensions().nbDims, -1);
  expect_error({"7 elements from -2", "axis 1"});
}

TEST_F(LayerKinds, EachUnaryOperationFollowsItsFormula) {
  using enum UnaryOperation;
  const float v = 0.75F;
  const std::map<UnaryOperation, float> expected{{kEXP, std::exp(v)},
                                                 {kLOG, std::log(v)},
                                                 {kSQRT, std::sqrt(v)},
                                                 {kRECIP, 1 / v},
                                                 {kABS, v},
                                                 {kNEG, -v},
                                                 {kSIN, std::sin(v)},
                                                 {kCOS, std::cos(v)},
                                                 {kTAN, std::tan(v)},
                                                 {kSINH, std::sinh(v)},
                                                 {kCOSH, std::cosh(v)},
                                                 {kASIN, std::asin(v)},
                                                 {kACOS, std::acos(v)},
                                                 {kATAN, std::atan(v)},
                                                 {kASINH, std::asinh(v)},
                                                 {kATANH, std::atanh(v)},
                                                 {kERF, std::erf(v)}};
  ITensor& x = input("x", Dims{1, {1}});
  for (const auto& [operation, value] : expected) expect(network->addUnary(x, operation), {1}, {value});
  ITensor& y = input("y", Dims{1, {3}});
  expect(network->addUnary(y, kCEIL), {3}, {-2, 3, 4});
  expect(network->addUnary(y, kFLOOR), {3}, {-3, 2, 3});
  expect(network->addUnary(y, kROUND), {3}, {-2, 2, 4});
  expect(network->addUnary(y, kSIGN), {3}, {-1, 1, 1});
  expect(network->addUnary(result(network->addUnary(y, kABS)), kACOSH), {3},
         {std::acosh(2.5F), std::acosh(2.5F), std::acosh(3.5F)});
  ITensor& odd = input("odd", Dims{1, {3}});
  expect(network->addUnary(odd, kISINF), {3}, {0, 1, 0});
  expect(network->addUnary(result(network->addUnary(odd, kISNAN)), kNOT), {3}, {1, 1, 0});
  check({{"x", {v}}, {"y", {-2.5, 2.5, 3.5}}, {"odd", {1, INFINITY, NAN}}});
}

TEST_F(LayerKinds, TypesAreChosenConvertedAndQuantised) {
  ITensor& x = input("x", Dims2(2, 2));
  expect(network->addParametricReLU(x, constant(Dims2(1, 2), {0.5, 0.25})), {2, 2}, {-0.7, 2.6, 300, -1});
  expect(network->addSelect(input("which", Dims2(2, 1), DataType::kBOOL), x, constant(Dims2(1, 1), {7})), {2, 2},
         {7, 7, 300, -4});
  expect(network->addCast(x, DataType::kINT32), {2, 2}, {-1, 2, 300, -4});
  auto* identity = network->addIdentity(x);
  identity->setOutputType(0, DataType::kINT64);
  expect(identity, {2, 2}, {-1, 2, 300, -4});
  EXPECT_EQ(result(identity).getType(), DataType::kINT64);
  expect(network->addElementWise(x, input("half", Dims2(1, 1), DataType::kHALF), ElementWiseOperation::kSUM), {2, 2},
         {-0.9, 3.1, 300.5, -3.5});

  ITensor& scales = constant(Dims{1, {2}}, {0.5, 2});
  auto* levels = network->addQuantize(x, scales);
  levels->setAxis(0);
  auto* restored = network->addDequantize(result(levels), scales);
  restored->setAxis(0);
  expect(levels, {2, 2}, {-3, 5, 127, -2});
  expect(restored, {2, 2}, {-1.5, 2.5, 254, -4});

  const std::array<uint8_t, 4> packed{0x21, 0xF3, 0x87, 0x00};  // 1 2 3 -1, 7 -8 0 0
  auto* nibbles = network->addConstant(Dims2(2, 4), {DataType::kINT4, packed.data(), 8});
  expect(network->addDequantize(result(nibbles), constant(Dims2(2, 2), {1, 10, 0.5, 1})), {2, 4},
         {1, 2, 30, -10, 3.5, -4, 0, 0});
  check({{"x", {-1.4, 2.6, 300, -4}}, {"which", {0, 1}}, {"half", {0.5}}});
}

TEST_F(LayerKinds, RowsAreRankedSummedAndShared) {
  ITensor& x = input("x", Dims2(2, 3));
  auto* best = network->addTopK(x, TopKOperation::kMAX, 2, 0b10);
  expect(best, {2, 2}, {3, 2, 6, 5});
  expect(*best->getOutput(1), {2, 2}, {1, 2, 0, 2});
  EXPECT_EQ(best->getOutput(1)->getType(), DataType::kINT32);
  auto* least = network->addTopK(x, TopKOperation::kMIN, 3, 0b01);
  least->setInput(1, integers(Dims{}, {1}));
  expect(least, {1, 3}, {1, 3, 2});

  expect(network->addCumulative(x, integers(Dims{}, {1}), CumulativeOperation::kSUM, true, true), {2, 3},
         {5, 2, 0, 9, 5, 0});
  expect(network->addEinsum(std::array{&x, &x}.data(), 2, "ik,jk->ij"), {2, 2}, {14, 28, 28, 77});
  const float share = 1 / (1 + std::exp(2.0F));
  expect(network->addRaggedSoftMax(x, integers(Dims2(2, 1), {2, 1})), {2, 3}, {share, 1 - share, 0, 1, 0, 0});
  expect(network->addReverseSequence(x, integers(Dims{1, {2}}, {2, 3})), {2, 3}, {3, 1, 2, 5, 4, 6});
  check({{"x", {1, 3, 2, 6, 4, 5}}});
}

TEST_F(LayerKinds, NormalizationCoversLayersInstancesAndGroups) {
  ITensor& x = input("x", Dims3(1, 4, 2));
  const auto normalise = [&](bool v2, uint32_t axes, int groups, const Dims& shape, const Floats& scale) {
    ITensor& gain = constant(shape, scale);
    ITensor& bias = constant(shape, Floats(scale.size(), 10));
    auto* layer =
        v2 ? network->addNormalizationV2(x, gain, bias, axes) : network->addNormalization(x, gain, bias, axes);
    layer->setNbGroups(groups);
    layer->setEpsilon(0);
    return layer;
  };
  // Each pair, and each group of four, has a mean of 1 or 5 and a deviation of 1 or 2.
  expect(normalise(false, 0b100, 1, Dims3(1, 1, 2), {1, 2}), {1, 4, 2}, {9, 12, 11, 8, 9, 12, 11, 8});
  expect(normalise(false, 0b100, 1, Dims3(1, 4, 1), {1, 2, 3, 4}), {1, 4, 2}, {9, 11, 12, 8, 7, 13, 14, 6});
  expect(normalise(false, 0b100, 2, Dims3(1, 2, 1), {1, 3}), {1, 4, 2}, {9, 11, 11, 9, 7, 13, 13, 7});
  expect(normalise(true, 0b100, 2, Dims3(1, 4, 1), {1, 2, 3, 4}), {1, 4, 2}, {9, 11, 12, 8, 7, 13, 14, 6});
  check({{"x", {0, 2, 2, 0, 3, 7, 7, 3}}});
}

TEST_F(LayerKinds, PositionsGatherAndScatter) {
  ITensor& x = input("x", Dims2(2, 3));
  ITensor& at = integers(Dims2(2, 2), {1, 0, 0, 2});
  expect(network->addGather(x, at, 1), {2, 2, 2}, {2, 1, 1, 3, 5, 4, 4, 6});
  auto* elements = network->addGatherV2(x, at, GatherMode::kELEMENT);
  elements->setGatherAxis(1);
  expect(elements, {2, 2}, {2, 1, 4, 6});
  expect(network->addGatherV2(x, at, GatherMode::kND), {2}, {4, 3});
  auto* batched = network->addGather(input("cube", Dims3(2, 2, 3)), integers(Dims2(2, 1), {2, 0}), 2);
  batched->setNbElementWiseDims(1);
  expect(batched, {2, 2, 1}, {3, 6, 7, 10});

  expect(network->addScatter(x, at, constant(Dims{1, {2}}, {-1, -2}), ScatterMode::kND), {2, 3}, {1, 2, -2, -1, 5, 6});
  auto* scatter = network->addScatter(x, at, constant(Dims2(2, 2), {-1, -2, -3, -4}), ScatterMode::kELEMENT);
  scatter->setAxis(1);
  expect(scatter, {2, 3}, {-2, -1, 3, -3, 5, -4});
  expect(network->addOneHot(integers(Dims{1, {2}}, {2, 0}), constant(Dims{1, {2}}, {-1, 1}), integers(Dims{}, {3}), 1),
         {2, 3}, {-1, -1, 1, 1, -1, -1});
  expect(network->addNonZero(input("sparse", Dims2(2, 2))), {2, -1}, {0, 1, 1, 0});
  check({{"x", counting(6)}, {"cube", counting(12)}, {"sparse", {0, 5, 7, 0}}});
}

TEST_F(LayerKinds, SuppressionRanksEachImagesSurvivors) {
  // The first two boxes nearly coincide, and the third lies apart.
  ITensor& boxes = input("boxes", Dims3(1, 3, 4));
  ITensor& scores = input("scores", Dims3(1, 3, 2));
  const auto suppress = [&](int most) {
    auto* layer = network->addNMS(boxes, scores, integers(Dims{}, {most}));
    layer->setInput(3, constant(Dims{}, {0.5}));
    layer->setInput(4, constant(Dims{}, {0.15}));
    return layer;
  };
  auto* all = suppress(5);
  expect(all, {-1, 3}, {0, 0, 0, 0, 1, 1, 0, 0, 2});
  expect(*all->getOutput(1), {}, {3});
  expect(suppress(1), {-1, 3}, {0, 0, 0, 0, 1, 1});
  auto* few = suppress(5);
  few->setTopKBoxLimit(2);
  expect(few, {-1, 3}, {0, 0, 0});
  check({{"boxes", {0, 0, 10, 10, 0, 1, 10, 11, 20, 20, 30, 30}}, {"scores", {0.9, 0.2, 0.8, 0.7, 0.3, 0.1}}});
}

TEST_F(LayerKinds, ShapesAreTensorsToo) {
  ITensor& x = input("x", Dims2(-1, 3));
  ITensor& shape = result(network->addShape(x));
  auto* turned = network->addShuffle(x);
  turned->setInput(1, result(network->addGather(shape, integers(Dims{1, {2}}, {1, 0}), 0)));
  turned->setSecondTranspose({{1, 0}});
  expect(turned, {-1, 3}, {1, 3, 5, 2, 4, 6});

  auto* ramp = network->addFill(Dims{}, FillOperation::kLINSPACE, DataType::kINT32);
  ramp->setInput(0, shape);
  ramp->setAlpha(5);
  ramp->setInput(2, integers(Dims{1, {2}}, {10, 1}));
  expect(ramp, {-1, 3}, {5, 6, 7, 15, 16, 17});
  ITensor& wider = result(network->addUnsqueeze(x, integers(Dims{1, {2}}, {0, 2})));
  expect(network->addSqueeze(wider, integers(Dims{1, {1}}, {0})), {-1, 1, 3}, counting(6));

  ITensor& limit = result(network->addCast(integers(Dims{1, {2}}, {4, 4}), DataType::kINT64));
  network->addAssertion(result(network->addElementWise(shape, limit, ElementWiseOperation::kLESS)), "too many rows");
  EXPECT_TRUE(shape.isShapeTensor() && !shape.isExecutionTensor());
  EXPECT_TRUE(x.isExecutionTensor() && !x.isShapeTensor());

  add_profile("x", Dims2(1, 3), Dims2(3, 3), Dims2(8, 3));
  const auto context = own(build_and_load()->createExecutionContext());
  context->setInputShape("x", Dims2(2, 3));
  check(*context, {{"x", counting(6)}});
  EXPECT_FALSE(context->setInputShape("x", Dims2(4, 3)) && context->getTensorShape("out0").nbDims >= 0);
  expect_error({"too many rows"});
}

TEST_F(LayerKinds, RandomFillsHaveTheirDistributions) {
  constexpr int kCount = 20000;
  for (const FillOperation operation : {FillOperation::kRANDOM_UNIFORM, FillOperation::kRANDOM_NORMAL}) {
    auto* fill = network->addFill(Dims{1, {kCount}}, operation);
    fill->setAlpha(2);
    fill->setBeta(5);
    output(operation == FillOperation::kRANDOM_UNIFORM ? "uniform" : "normal", fill);
  }
  Feed outputs = evaluate({});
  EXPECT_THAT(outputs["uniform"], Each(AllOf(Ge(2), Le(5))));
  EXPECT_NEAR(std::reduce(outputs["uniform"].begin(), outputs["uniform"].end()) / kCount, 3.5, 0.06);
  const Floats& normal = outputs["normal"];
  EXPECT_NEAR(std::reduce(normal.begin(), normal.end()) / kCount, 2, 0.3);
  EXPECT_NEAR(std::transform_reduce(normal.begin(), normal.end(), normal.begin(), 0.0F) / kCount, 25 + 4, 2.5);
}

TEST_F(LayerKinds, TransformerLayersAttendRotateAndCache) {
  // Both queries give the second key three times the weight of the first.
  ITensor& q = input("q", Dims4(1, 1, 2, 2));
  ITensor& k = constant(Dims4(1, 1, 2, 2), {0, 0, std::log(3.0F), 0});
  ITensor& v = constant(Dims4(1, 1, 2, 2), {4, 0, 0, 8});
  const auto attend = [&](AttentionNormalizationOp op, bool causal) {
    return network->addAttention(q, k, v, op, causal);
  };
  expect(*attend(AttentionNormalizationOp::kSOFTMAX, false)->getOutput(0), {1, 1, 2, 2}, {1, 6, 1, 6});
  expect(*attend(AttentionNormalizationOp::kSOFTMAX, true)->getOutput(0), {1, 1, 2, 2}, {4, 0, 1, 6});
  IAttention* masked = attend(AttentionNormalizationOp::kSOFTMAX, false);
  EXPECT_TRUE(masked->setMask(input("seen", Dims4(1, 1, 1, 2), DataType::kBOOL)));
  expect(*masked->getOutput(0), {1, 1, 2, 2}, {0, 8, 0, 8});
  const float sum = 8 * std::log(3.0F);
  expect(*attend(AttentionNormalizationOp::kNONE, false)->getOutput(0), {1, 1, 2, 2}, {0, sum, 0, sum});

  // The second position is turned by a quarter.
  expect(network->addRotaryEmbedding(q, constant(Dims3(1, 2, 1), {1, 0}), constant(Dims3(1, 2, 1), {0, 1}), false, 0),
         {1, 1, 2, 2}, {1, 5, -7, 1});
  expect(network->addKVCacheUpdate(input("cache", Dims4(1, 1, 3, 2)), q, integers(Dims{1, {1}}, {1}),
                                   KVCacheMode::kLINEAR),
         {1, 1, 3, 2}, {-1, -2, 1, 5, 1, 7});
  check({{"q", {1, 5, 1, 7}}, {"seen", {0, 1}}, {"cache", {-1, -2, -3, -4, -5, -6}}});
}

TEST_F(LayerKinds, NamedWeightsAreRefittedByTheirNames) {
  const Floats kernel{2};
  const Floats shift{1};
  auto* convolution =
      network->addConvolutionNd(input("x", Dims4(1, 1, 1, 1)), 1, DimsHW(1, 1), weights(kernel), weights({5}));
  convolution->setName("stem");
  ITensor& offset = result(network->addConstant(Dims4(1, 1, 1, 1), weights(shift)));
  output("y", network->addElementWise(result(convolution), offset, ElementWiseOperation::kSUM));
  EXPECT_TRUE(network->setWeightsName(weights(kernel), "gain"));
  EXPECT_TRUE(network->setWeightsName(weights(shift), "offset"));
  config->setFlag(BuilderFlag::kREFIT);
  const auto engine = build_and_load();
  const auto refitter = own(createInferRefitter(*engine, logger));
  const Floats gain{3}, bias{10}, more{100};
  EXPECT_TRUE(refitter->setNamedWeights("gain", weights(gain)) &&
              refitter->setNamedWeights("stem BIAS", weights(bias)) &&
              refitter->setNamedWeights("offset", weights(more)) && refitter->refitCudaEngine());
  EXPECT_THAT(run(*own(engine->createExecutionContext()), {{"x", {2}}})["y"], ElementsAre(116));
}

TEST_F(LayerKinds, LayersShareWeightsOfOneName) {
  Floats gain{2};
  ITensor& x = input("x", Dims4(1, 1, 1, 1));
  auto* first = network->addConvolutionNd(x, 1, DimsHW(1, 1), weights(gain), {});
  output("y", network->addScale(result(first), ScaleMode::kUNIFORM, {}, weights(gain), {}));
  network->setWeightsName(weights(gain), "gain");
  config->setFlag(BuilderFlag::kREFIT);
  const auto engine = build_and_load();
  const auto refitter = own(createInferRefitter(*engine, logger));
  gain[0] = 3;
  EXPECT_TRUE(refitter->setNamedWeights("gain", weights(gain)) && refitter->refitCudaEngine());
  EXPECT_THAT(run(*own(engine->createExecutionContext()), {{"x", {1}}})["y"], ElementsAre(9));

  first->setKernelWeights(weights(gain));
  EXPECT_EQ(build(), nullptr);
  expect_error({"'gain' has held different weights"});
}

TEST_F(LayerKinds, OnlyShortIntegerInputsAreShapeTensors) {
  ITensor& size = input("size", Dims{1, {1}}, DataType::kINT32);
  ITensor& mask = input("mask", Dims{1, {100}}, DataType::kINT32);
  auto* slice = network->addSlice(input("x", Dims{1, {100}}), Dims{}, Dims{}, Dims{1, {1}});
  slice->setInput(1, result(network->addReduce(mask, ReduceOperation::kSUM, 1, true)));
  slice->setInput(2, size);
  output("y", slice);
  EXPECT_TRUE(size.isShapeTensor() && !size.isExecutionTensor());
  EXPECT_TRUE(mask.isExecutionTensor() && !mask.isShapeTensor());
}

}  // namespace
}  // namespace api_test
