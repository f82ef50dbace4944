#include <array>
#include <cmath>

#include "api/layer_fixture.h"

namespace api_test {
namespace {

using Layers = ApiTest;

TEST_F(Layers, ASmallCnnGivesTheValuesWorkedOutByHand) {
  // The image counts from 1 to 9. The first filter sums its window: 12 16 24 28, less 14. The second takes the
  // window's first pixel from 3: 2 1 -1 -2.
  auto* convolution = network->addConvolutionNd(input("image", Dims4(1, 1, 3, 3)), 2, DimsHW(2, 2),
                                                weights({1, 1, 1, 1, -1, 0, 0, 0}), weights({-14, 3}));
  auto* active = network->addActivation(result(convolution), ActivationType::kRELU);     // 0 2 10 14, 2 1 0 0
  auto* most = network->addPoolingNd(result(active), PoolingType::kMAX, DimsHW(2, 2));   // 14, 2
  auto* mean = network->addReduce(result(active), ReduceOperation::kAVG, 0b1100, true);  // 6.5, 0.75
  auto* scaled = network->addScale(result(mean), ScaleMode::kCHANNEL, weights({-3, 1}), weights({2, 4}), {});  // 10, 4
  const std::array branches{&result(most), &result(scaled)};
  auto* features = network->addShuffle(result(network->addConcatenation(branches.data(), 2)));  // 14 2 10 4
  features->setReshapeDimensions(Dims2(0, -1));
  auto* matrix = network->addConstant(Dims2(2, 4), weights({1, 0, -1, 0, 0, 1, 0, 1}));
  auto* product = network->addMatrixMultiply(result(features), MatrixOperation::kNONE, result(matrix),
                                             MatrixOperation::kTRANSPOSE);  // 4 6
  auto* bias = network->addConstant(Dims2(1, 2), weights({std::log(3.0F), -2}));
  auto* scores = network->addElementWise(result(product), result(bias), ElementWiseOperation::kSUM);  // 4+ln(3) 4
  auto* softmax = network->addSoftMax(result(scores));
  softmax->setAxes(0b10);
  output("features", features);
  output("probabilities", softmax);

  EXPECT_THAT(result_shape(convolution), ElementsAre(1, 2, 2, 2));
  EXPECT_THAT(result_shape(features), ElementsAre(1, 4));
  Feed outputs = evaluate({{"image", counting(9)}});
  EXPECT_THAT(outputs["features"], Near({14, 2, 10, 4}));
  EXPECT_THAT(outputs["probabilities"], Near({0.75, 0.25}));
}

TEST_F(Layers, AnEditReachesWhatFollowsEvenAfterABuild) {
  auto* convolution =
      network->addConvolutionNd(input("x", Dims4(1, 1, 3, 3)), 1, DimsHW(1, 1), weights({2}), weights({1}));
  auto* flat = network->addShuffle(result(convolution));
  flat->setReshapeDimensions(Dims{1, {-1}});
  output("y", flat);
  EXPECT_THAT(evaluate({{"x", counting(9)}})["y"], Near({3, 5, 7, 9, 11, 13, 15, 17, 19}));

  convolution->setStrideNd(DimsHW(2, 2));
  convolution->setBiasWeights({});
  EXPECT_THAT(result_shape(flat), ElementsAre(4));
  EXPECT_THAT(evaluate({{"x", counting(9)}})["y"], Near({2, 6, 14, 18}));
}

TEST_F(Layers, AnInputMayBeReplacedByALaterLayer) {
  ITensor& x = input("x", Dims2(1, 2));
  auto* sum = network->addElementWise(x, x, ElementWiseOperation::kSUM);
  auto* column = network->addShuffle(x);
  output("y", sum);
  sum->setInput(1, result(column));
  EXPECT_THAT(result_shape(sum), ElementsAre(1, 2));
  column->setFirstTranspose({{1, 0}});
  EXPECT_THAT(evaluate({{"x", {1, 10}}})["y"], ElementsAre(2, 11, 11, 20));

  column->setInput(0, result(sum));
  EXPECT_EQ(build(), nullptr);
  expect_error({"cycle"});
}

TEST_F(Layers, ConvolutionTakesGroupsDilationAndUnevenPadding) {
  auto* convolution =
      network->addConvolutionNd(input("x", Dims4(1, 2, 1, 3)), 2, DimsHW(1, 2), weights({1, 1, 1, -1}), {});
  convolution->setNbGroups(2);
  convolution->setDilationNd(DimsHW(1, 2));
  convolution->setPostPadding(DimsHW(0, 1));
  output("y", convolution);
  EXPECT_THAT(evaluate({{"x", counting(6)}})["y"], Near({1 + 3, 2, 4 - 6, 5}));
}

TEST_F(Layers, PoolingTakesEachPaddingMode) {
  ITensor& x = input("x", Dims4(1, 1, 1, 3));
  const auto pool = [&](const char* name, PaddingMode mode) {
    auto* layer = network->addPoolingNd(x, PoolingType::kAVERAGE, DimsHW(1, 2));
    layer->setStrideNd(DimsHW(1, 2));
    layer->setPaddingMode(mode);
    output(name, layer);
    return layer;
  };
  pool("down", PaddingMode::kEXPLICIT_ROUND_DOWN);
  pool("up", PaddingMode::kEXPLICIT_ROUND_UP);
  pool("upper", PaddingMode::kSAME_UPPER)->setAverageCountExcludesPadding(false);
  pool("lower", PaddingMode::kSAME_LOWER);
  EXPECT_EQ(evaluate({{"x", counting(3)}}),
            (Feed{{"down", {1.5}}, {"up", {1.5, 3}}, {"upper", {1.5, 1.5}}, {"lower", {1, 2.5}}}));
}

TEST_F(Layers, EachActivationFollowsItsFormula) {
  using enum ActivationType;
  const float e = std::exp(1.0F);
  const std::map<ActivationType, Floats> expected{
      // At -1 and 1, with an alpha of 0.5 and a beta of 0.75.
      {kRELU, {0, 1}},
      {kSIGMOID, {1 / (1 + e), e / (1 + e)}},
      {kTANH, {std::tanh(-1.0F), std::tanh(1.0F)}},
      {kLEAKY_RELU, {-0.5, 1}},
      {kELU, {(1 / e - 1) / 2, 1}},
      {kSELU, {0.375F * (1 / e - 1), 0.75}},
      {kSOFTSIGN, {-0.5, 0.5}},
      {kSOFTPLUS, {std::log1p(std::exp(-0.75F)) / 2, std::log1p(std::exp(0.75F)) / 2}},
      {kCLIP, {0.5, 0.75}},
      {kHARD_SIGMOID, {0.25, 1}},
      {kSCALED_TANH, {std::tanh(-0.75F) / 2, std::tanh(0.75F) / 2}},
      {kTHRESHOLDED_RELU, {0, 1}},
      {kGELU_ERF, {-0.158655F, 0.841345F}},
      {kGELU_TANH, {-0.158808F, 0.841192F}}};
  ITensor& x = input("x", Dims{1, {2}});
  for (const auto& [type, values] : expected) {
    auto* layer = network->addActivation(x, type);
    layer->setAlpha(0.5);
    layer->setBeta(0.75);
    output(PrintToString(type).c_str(), layer);
  }
  Feed outputs = evaluate({{"x", {-1, 1}}});
  for (const auto& [type, values] : expected) EXPECT_THAT(outputs[PrintToString(type)], Near(values)) << int(type);
}

TEST_F(Layers, EachElementWiseOperationFollowsItsFormula) {
  using enum ElementWiseOperation;
  const std::map<ElementWiseOperation, Floats> expected{
      // Of -7 and 2, and of 3 and 3.
      {kSUM, {-5, 6}},   {kPROD, {-14, 9}}, {kMAX, {2, 3}},        {kMIN, {-7, 3}},  {kSUB, {-9, 0}},
      {kDIV, {-3.5, 1}}, {kPOW, {49, 27}},  {kFLOOR_DIV, {-4, 1}}, {kEQUAL, {0, 1}}, {kGREATER, {0, 0}},
      {kLESS, {1, 0}},   {kAND, {0, 1}},    {kOR, {1, 1}},         {kXOR, {1, 0}}};
  const Dims pair{1, {2}};
  const std::array reals{&input("a", pair), &input("b", pair)};
  const std::array truths{&input("p", pair, DataType::kBOOL), &input("q", pair, DataType::kBOOL)};
  for (const auto& [operation, values] : expected) {
    const auto [left, right] = operation >= kAND && operation <= kXOR ? truths : reals;
    output(PrintToString(operation).c_str(), network->addElementWise(*left, *right, operation));
  }
  output("whole",
         network->addElementWise(input("m", pair, DataType::kINT32), input("n", pair, DataType::kINT32), kFLOOR_DIV));
  Feed outputs =
      evaluate({{"a", {-7, 3}}, {"b", {2, 3}}, {"p", {0, 1}}, {"q", {1, 1}}, {"m", {-7, 7}}, {"n", {2, -2}}});
  for (const auto& [operation, values] : expected)
    EXPECT_THAT(outputs[PrintToString(operation)], Near(values)) << int(operation);
  EXPECT_THAT(outputs["whole"], ElementsAre(-4, -4));
}

TEST_F(Layers, ScaleReduceAndVectorProductsTakeEachMode) {
  ITensor& x = input("x", Dims2(2, 2));
  output("uniform", network->addScale(x, ScaleMode::kUNIFORM, weights({1}), weights({2}), weights({2})));
  output("each", network->addScale(x, ScaleMode::kELEMENTWISE, {}, weights({4, 3, 2, 1}), {}));
  auto* columns = network->addScale(x, ScaleMode::kCHANNEL, weights({10, 20}), {}, {});
  columns->setChannelAxis(1);
  output("columns", columns);
  output("sum", network->addReduce(x, ReduceOperation::kSUM, 0b01, false));
  output("product", network->addReduce(x, ReduceOperation::kPROD, 0b10, false));
  output("most", network->addReduce(x, ReduceOperation::kMAX, 0b11, false));
  output("least", network->addReduce(x, ReduceOperation::kMIN, 0b10, true));
  output("dots", network->addMatrixMultiply(x, MatrixOperation::kVECTOR, x, MatrixOperation::kVECTOR));

  Feed outputs = evaluate({{"x", counting(4)}});
  const Feed expected{{"uniform", {9, 25, 49, 81}},
                      {"each", {4, 6, 6, 4}},
                      {"columns", {11, 22, 13, 24}},
                      {"sum", {4, 6}},
                      {"product", {2, 12}},
                      {"most", {4}},
                      {"least", {1, 3}},
                      {"dots", {5, 25}}};
  for (const auto& [name, values] : expected) EXPECT_THAT(outputs[name], Near(values)) << name;
}

TEST_F(Layers, ShapesStayDynamicWhereTheInputIs) {
  auto* pooling = network->addPoolingNd(input("x", Dims4(-1, 3, 8, 8)), PoolingType::kMAX, DimsHW(3, 3));
  EXPECT_THAT(result_shape(pooling), ElementsAre(-1, 3, 6, 6));
  EXPECT_EQ(result(pooling).getType(), DataType::kFLOAT);
}

TEST_F(Layers, WrongSettingsNameTheLayerAndCanBeMended) {
  auto* convolution = network->addConvolutionNd(input("x", Dims4(1, 2, 1, 1)), 1, DimsHW(1, 1), weights({1, 2, 3}), {});
  convolution->setName("stem");
  output("y", convolution);
  EXPECT_EQ(build(), nullptr);
  expect_error({"'stem'", "expected 2 KERNEL weights", "found 3"});

  convolution->setKernelWeights(weights({1, 2}));
  EXPECT_THAT(evaluate({{"x", {3, 4}}})["y"], Near({11}));
}

TEST_F(Layers, BadArgumentsAreRefused) {
  const auto other = own(builder->createNetworkV2(0));
  EXPECT_EQ(other->addSoftMax(input("x", Dims2(1, 2))), nullptr);
  expect_error({"'x' belongs to another network"});
  EXPECT_EQ(network->addConstant(Dims2(1, 2), {DataType::kFLOAT, nullptr, 2}), nullptr);
  expect_error({"weights is null"});
  EXPECT_EQ(network->addInput("deep", DataType::kFLOAT, Dims{9, {}}), nullptr);
  expect_error({"nbDims", "9"});
  EXPECT_EQ(network->addConcatenation(nullptr, 2), nullptr);
  expect_error({"at least one input"});
  EXPECT_EQ(network->getInput(1), nullptr);
  expect_error({"no input 1"});
}

}  // namespace
}  // namespace api_test
