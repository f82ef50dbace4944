// Inputs and outputs are the model's own, and every message about them uses their names.
#include "api/fixture.h"
#include "api/onnx_model.h"

namespace api_test {
namespace {

using Interface = ApiTest;

std::vector<std::string> tensor_names(const ICudaEngine& engine) {
  std::vector<std::string> names(engine.getNbIOTensors());
  for (int index = 0; index < std::ssize(names); ++index) names[index] = engine.getIOTensorName(index);
  return names;
}

TEST_F(Interface, NamesOrderAndTypesSurviveOptimisationAndTwoSaves) {
  ASSERT_TRUE(parse(onnx_model({{"z:0", OnnxValue::kFloat, {1, 2, 2}}, {"unused", OnnxValue::kInt64, {3}}},
                               {{"flatten", "Flatten", {"z:0"}, {"flat"}},
                                {"negate", "Neg", {"flat"}, {"b"}},
                                {"measure", "Shape", {"flat"}, {"a"}}},
                               {{"b", OnnxValue::kFloat, {1, 4}}, {"a", OnnxValue::kInt64, {2}}})));
  const auto engine = load(*own(build_and_load()->serialize()));

  EXPECT_THAT(tensor_names(*engine), ElementsAre("z:0", "unused", "b", "a"));
  EXPECT_EQ(engine->getTensorIOMode("unused"), TensorIOMode::kINPUT);
  EXPECT_EQ(engine->getTensorIOMode("b"), TensorIOMode::kOUTPUT);
  EXPECT_EQ(engine->getTensorIOMode("flat"), TensorIOMode::kNONE);
  EXPECT_EQ(engine->getTensorDataType("a"), DataType::kINT64);
  EXPECT_THAT(shape_of(engine->getTensorShape("z:0")), ElementsAre(1, 2, 2));
  EXPECT_EQ(run(*own(engine->createExecutionContext()), {{"z:0", {1, 2, 3, 4}}}),
            (Feed{{"a", {1, 4}}, {"b", {-1, -2, -3, -4}}}));
}

TEST_F(Interface, AnUnboundOutputIsNamedAndTheContextStillWorks) {
  add_relu();
  const auto engine = build_and_load();
  const auto context = own(engine->createExecutionContext());
  const auto buffer = own(own(stoker::openDevice(*engine))->allocate(8));
  ASSERT_TRUE(context->setTensorAddress("x", buffer->data()));

  EXPECT_FALSE(context->enqueueV3(nullptr));
  expect_error({"enqueueV3", "output 'y'"});
  EXPECT_THAT(run(*context, {{"x", {-1, 2}}})["y"], ElementsAre(0, 2));
}

TEST_F(Interface, AMisspeltNameListsTheRealOnes) {
  output("logits", network->addActivation(input("pixels", Dims2(1, 2)), ActivationType::kRELU));
  const auto context = own(build_and_load()->createExecutionContext());

  EXPECT_FALSE(context->setTensorAddress("logit", nullptr));
  expect_error({"'logit'", "pixels", "logits"});
  EXPECT_FALSE(context->setInputTensorAddress("logits", nullptr));
  expect_error({"'logits' is not an input"});
  EXPECT_EQ(context->getTensorShape(nullptr).nbDims, -1);
  expect_error({"name is null"});
}

TEST_F(Interface, EveryDescriptionOfATypeAgrees) {
  const std::map<std::string, std::pair<DataType, int>> types{
      {"FP32", {DataType::kFLOAT, 4}},  {"FP16", {DataType::kHALF, 2}},   {"BF16", {DataType::kBF16, 2}},
      {"FP64", {stoker::kDOUBLE, 8}},   {"BOOL", {DataType::kBOOL, 1}},   {"INT8", {DataType::kINT8, 1}},
      {"INT16", {stoker::kINT16, 2}},   {"INT32", {DataType::kINT32, 4}}, {"INT64", {DataType::kINT64, 8}},
      {"UINT8", {DataType::kUINT8, 1}}, {"UINT16", {stoker::kUINT16, 2}}, {"UINT32", {stoker::kUINT32, 4}},
      {"UINT64", {stoker::kUINT64, 8}}};
  for (const auto& [label, type] : types)
    output((label + " out").c_str(), network->addShuffle(input(label.c_str(), Dims2(1, 2), type.first)));
  const auto engine = build_and_load();

  for (const auto& [label, type] : types) {
    EXPECT_EQ(stoker::getTypeInfo(type.first).name, label);
    EXPECT_EQ(stoker::getTypeInfo(type.first).bytes, type.second);
    for (const std::string& name : {label, label + " out"}) {
      EXPECT_EQ(engine->getTensorDataType(name.c_str()), type.first);
      EXPECT_EQ(engine->getTensorFormatDesc(name.c_str()), "Row major linear " + label + " format (kLINEAR)");
    }
  }
}

TEST_F(Interface, ATypeThatNoTensorCanHaveIsRefused) {
  EXPECT_EQ(stoker::getTypeInfo(DataType::kFP4).name, nullptr);
  EXPECT_EQ(network->addInput("x", DataType::kFP4, Dims2(1, 2)), nullptr);
  expect_error({"DataType 10"});
}

TEST_F(Interface, AnInputMayBeAnOutputToo) {
  add_relu();
  network->markOutput(*network->getInput(0));
  const auto engine = build_and_load();

  EXPECT_THAT(tensor_names(*engine), ElementsAre("x", "y", "x"));
  EXPECT_EQ(stoker::getIOMode(*engine, 2), TensorIOMode::kOUTPUT);
  EXPECT_EQ(run(*own(engine->createExecutionContext()), {{"x", {-1, 2}}}), (Feed{{"x", {-1, 2}}, {"y", {0, 2}}}));
}

TEST_F(Interface, UnusedExtentsAreZero) {
  add_relu(Dims{2, {1, 2, 9, 9, 9, 9, 9, 9}});
  const auto engine = build_and_load();
  for (const Dims& dims : {network->getInput(0)->getDimensions(), engine->getTensorShape("x"),
                           own(engine->createExecutionContext())->getTensorShape("y")})
    EXPECT_THAT(dims.d, ElementsAre(1, 2, 0, 0, 0, 0, 0, 0));
}

}  // namespace
}  // namespace api_test
