// A parsed network, walked and edited.
#include "api/layer_fixture.h"
#include "api/onnx_model.h"

namespace api_test {
namespace {

/// y = Relu(x x) + HardSwish(x). No layer stands for the last.
class Walk : public LayerTest {
 protected:
  Walk() {
    parse(onnx_model({{"x", OnnxValue::kFloat, {2, 2}}},
                     {{"square", "MatMul", {"x", "x"}, {"product"}},
                      {"active", "Relu", {"product"}, {"positive"}},
                      {"swish", "HardSwish", {"x"}, {"gated"}},
                      {"sum", "Add", {"positive", "gated"}, {"y"}}},
                     {{"y"}}));
  }

  const Feed inputs{{"x", {3, 0, -4, 6}}};  // Squared, 9 0 -36 36. Gated, 3 0 0 6.
};

TEST_F(Walk, LayersHaveTheirNodesNamesTypesAndTensors) {
  std::vector<std::pair<std::string, LayerType>> layers;
  for (int index = 0; index < network->getNbLayers(); ++index)
    layers.emplace_back(network->getLayer(index)->getName(), network->getLayer(index)->getType());
  EXPECT_THAT(layers, ElementsAre(Pair("square", LayerType::kMATRIX_MULTIPLY), Pair("active", LayerType::kACTIVATION),
                                  Pair("swish", LayerType::kPLUGIN), Pair("sum", LayerType::kELEMENTWISE)));
  ILayer* sum = network->getLayer(3);
  EXPECT_EQ(sum->getInput(1), parser->getLayerOutputTensor("swish", 0));
  EXPECT_STREQ(sum->getInput(0)->getName(), "positive");
  EXPECT_EQ(sum->getOutput(0), network->getOutput(0));
  EXPECT_THAT(result_shape(network->getLayer(2)), ElementsAre(2, 2));
  EXPECT_EQ(static_cast<IElementWiseLayer*>(sum)->getOperation(), ElementWiseOperation::kSUM);
}

TEST_F(Walk, AnyTensorBecomesAnOutput) {
  network->unmarkOutput(*network->getOutput(0));
  network->markOutput(result(network->getLayer(0)));
  EXPECT_EQ(evaluate(inputs), (Feed{{"product", {9, 0, -36, 36}}}));
}

TEST_F(Walk, SettingsAndInputsAreEdited) {
  auto* active = static_cast<IActivationLayer*>(network->getLayer(1));
  active->setActivationType(ActivationType::kLEAKY_RELU);
  active->setAlpha(0.5);
  EXPECT_THAT(evaluate(inputs)["y"], Near({12, 0, -18, 42}));

  network->getLayer(2)->setInput(0, result(network->addUnary(*network->getInput(0), UnaryOperation::kABS)));
  EXPECT_THAT(evaluate(inputs)["y"], Near({12, 0, -14, 42}));

  network->getInput(0)->setDimensions(Dims2(1, 1));
  EXPECT_THAT(shape_of(network->getOutput(0)->getDimensions()), ElementsAre(1, 1));
  EXPECT_THAT(evaluate({{"x", {3}}})["y"], Near({12}));
}

TEST_F(Walk, PortsChangeTypeWhileTheModelKeepsItsOwn) {
  network->getInput(0)->setType(DataType::kHALF);
  network->getOutput(0)->setType(DataType::kINT32);
  EXPECT_EQ(result(network->getLayer(0)).getType(), DataType::kFLOAT);
  EXPECT_THAT(evaluate({{"x", {300, 0, 0, 0}}})["y"], ElementsAre(90300, 0, 0, 0));
}

TEST_F(Walk, ALayersPrecisionReachesTheEngine) {
  // FP16 rounds 2049 to 2048, and an FP32 product does not.
  network->getInput(0)->setDimensions(Dims2(32, 32));
  network->markOutput(result(network->getLayer(0)));
  Floats x(32 * 32);
  x[1] = 2049;
  x[32] = 1;
  config->setFlag(BuilderFlag::kFP16);
  EXPECT_EQ(evaluate({{"x", x}})["product"][0], 2048);

  ILayer* square = network->getLayer(0);
  square->setPrecision(DataType::kFLOAT);
  square->setOutputType(0, DataType::kFLOAT);
  EXPECT_TRUE(square->precisionIsSet() && square->outputTypeIsSet(0));
  EXPECT_EQ(evaluate({{"x", x}})["product"][0], 2049);
}

TEST_F(Walk, DynamicRangesQuantiseAProduct) {
  network->unmarkOutput(*network->getOutput(0));
  ITensor& x = input("row", Dims2(32, 32));
  Floats identity(32 * 32);
  for (int k = 0; k < 32; ++k) identity[k * 33] = 1;
  output("z", network->addMatrixMultiply(x, MatrixOperation::kNONE, constant(Dims2(32, 32), identity),
                                         MatrixOperation::kNONE));
  EXPECT_FALSE(x.setDynamicRange(1, -1));
  expect_error({"'row' cannot range"});
  EXPECT_TRUE(x.setDynamicRange(-127, 3));
  config->setFlag(BuilderFlag::kINT8);
  EXPECT_THAT(evaluate({{"x", Floats(4)}, {"row", Floats(32 * 32, 2.3)}})["z"], Each(FloatNear(2, 1e-3)));
}

TEST_F(Walk, WhatCannotApplyIsRefused) {
  network->getInput(0)->setAllowedFormats(1U << static_cast<int>(TensorFormat::kHWC8));
  EXPECT_EQ(build(), nullptr);
  expect_error({"'x'", "kLINEAR"});

  const auto strong =
      own(builder->createNetworkV2(1U << static_cast<int>(NetworkDefinitionCreationFlag::kSTRONGLY_TYPED)));
  strong->addIdentity(*strong->addInput("x", DataType::kFLOAT, Dims2(1, 1)))->setPrecision(DataType::kHALF);
  expect_error({"strongly typed"});

  parser->setFlag(nvonnxparser::OnnxParserFlag::kADJUST_FOR_DLA);
  EXPECT_FALSE(parse(""));
  expect_error({"DLA"});
}

}  // namespace
}  // namespace api_test
