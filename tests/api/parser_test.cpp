#include "api/fixture.h"
#include "api/onnx_model.h"

namespace api_test {
namespace {

using Parser = ApiTest;

std::string negation() {
  return onnx_model({{"x", OnnxValue::kFloat, {1, 2}}}, {{"negate", "Neg", {"x"}, {"y"}}},
                    {{"y", OnnxValue::kFloat, {1, 2}}});
}

TEST_F(Parser, BadFilesGiveOneErrorEachAndLeaveTheNetworkEmpty) {
  for (const std::string& file : {std::string(), std::string("not a model\n"), negation().substr(0, 30)}) {
    parser->clearErrors();
    EXPECT_FALSE(parse(file));
    ASSERT_EQ(parser->getNbErrors(), 1);
    expect_error({parser->getError(0)->desc()});
  }
  EXPECT_FALSE(parser->parseFromFile("no such model.onnx", 0));
  expect_error({"no such model.onnx", "No such file"});
  EXPECT_TRUE(parse(negation()));
}

TEST_F(Parser, EveryUnknownOperatorIsReportedWithItsNode) {
  EXPECT_FALSE(parse(onnx_model(
      {{"x", OnnxValue::kFloat, {2}}},
      {{"first", "Levitate", {"x"}, {"a"}}, {"second", "Neg", {"a"}, {"b"}}, {"third", "Teleport", {"b"}, {"y"}}},
      {{"y", OnnxValue::kFloat, {2}}})));
  EXPECT_THAT(logger.take_errors(), ElementsAre(HasSubstr("Levitate"), HasSubstr("Teleport")));
  ASSERT_EQ(parser->getNbErrors(), 2);
  const nvonnxparser::IParserError& error = *parser->getError(1);
  EXPECT_EQ(error.code(), nvonnxparser::ErrorCode::kUNSUPPORTED_NODE);
  EXPECT_EQ(error.node(), 2);
  EXPECT_STREQ(error.nodeName(), "third");
  EXPECT_STREQ(error.nodeOperator(), "Teleport");
  EXPECT_FALSE(parser->supportsOperator("Teleport"));
  EXPECT_TRUE(parser->supportsOperator("Neg"));
}

TEST_F(Parser, ANetworkTakesOneModel) {
  ASSERT_TRUE(parse(negation()));
  EXPECT_FALSE(parse(negation()));
  expect_error({"empty network"});
  EXPECT_EQ(network->getNbInputs(), 1);
}

TEST_F(Parser, AParsedNetworkTakesANewShapeAndMoreLayers) {
  ASSERT_TRUE(parse(negation()));
  ITensor& y = *network->getOutput(0);
  EXPECT_THAT(shape_of(y.getDimensions()), ElementsAre(1, 2));
  network->getInput(0)->setDimensions(Dims2(1, 3));
  EXPECT_THAT(shape_of(y.getDimensions()), ElementsAre(1, 3));
  network->unmarkOutput(y);
  output("z", network->addActivation(y, ActivationType::kRELU));
  network->getOutput(0)->setType(DataType::kHALF);

  const auto engine = build_and_load();
  EXPECT_EQ(engine->getTensorDataType("z"), DataType::kHALF);
  EXPECT_EQ(run(*own(engine->createExecutionContext()), {{"x", {-1, 2, -3}}}), (Feed{{"z", {1, 0, 3}}}));
}

}  // namespace
}  // namespace api_test
