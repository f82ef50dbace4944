#include <array>

#include "api/dense_model.h"

namespace api_test {
namespace {

class Refit : public ApiTest {
 protected:
  void prepare(const std::string& model) {
    ASSERT_TRUE(parse(model));
    config->setFlag(BuilderFlag::kREFIT);
    config->setBuilderOptimizationLevel(1);
    engine = build_and_load();
    context = own(engine->createExecutionContext());
    refitter = own(createInferRefitter(*engine, logger));
  }

  bool refit(const Feed& named) {
    for (const auto& [name, values] : named) EXPECT_TRUE(refitter->setNamedWeights(name.c_str(), weights(values)));
    return refitter->refitCudaEngine();
  }
  bool refit(const DenseModel& model) {
    return refit({{"first", model.first}, {"scale", model.scale}, {"second", model.second}});
  }
  Floats answer(const Floats& x = dense_input()) { return run(*context, {{"x", x}})["y"]; }

  const DenseModel a{}, b{.phase = 5};
  std::unique_ptr<ICudaEngine> engine;
  std::unique_ptr<IExecutionContext> context;
  std::unique_ptr<IRefitter> refitter;
};

TEST_F(Refit, ThereAndBackGivesTheSameBitsInAContextThatAlreadyRan) {
  config->setFlag(BuilderFlag::kFP16);
  prepare(a.onnx());
  const std::string file = bytes_of(*own(engine->serialize()));
  const char* name = engine->getIOTensorName(1);
  const Floats before = answer();
  EXPECT_THAT(before, Near(a.apply(dense_input()), 5e-3F));
  logger.take_warnings();

  ASSERT_TRUE(refit(b));
  EXPECT_THAT(answer(), Near(b.apply(dense_input()), 5e-3F));
  EXPECT_EQ(run(*own(load(*own(engine->serialize()))->createExecutionContext()), {{"x", dense_input()}})["y"],
            answer());
  ASSERT_TRUE(refit(a));
  EXPECT_EQ(answer(), before);
  EXPECT_TRUE(bytes_of(*own(engine->serialize())) == file);
  EXPECT_EQ(engine->getIOTensorName(1), name);
  EXPECT_THAT(logger.take_warnings(), IsEmpty());
}

TEST_F(Refit, OneOfTwoWeightsThatWereFoldedTogetherIsEnough) {
  add_profile("x", Dims2(1, DenseModel::kSize), Dims2(4, DenseModel::kSize), Dims2(8, DenseModel::kSize));
  prepare(a.onnx(-1));
  ASSERT_TRUE(context->setInputShape("x", Dims2(3, DenseModel::kSize)));
  ASSERT_TRUE(refit({{"scale", b.scale}}));
  EXPECT_THAT(answer(dense_input(3)), Near(DenseModel{.scale = b.scale}.apply(dense_input(3)), 1e-4F));
}

TEST_F(Refit, WeightsThatOutgrowHalfPrecisionAreNotRoundedToInfinity) {
  config->setFlag(BuilderFlag::kFP16);
  prepare(a.onnx());
  const Floats before = answer();
  const DenseModel huge{.second = wave(a.second.size(), 0, 1e6F)};
  ASSERT_TRUE(refit(huge));
  EXPECT_THAT(answer(), Near(huge.apply(dense_input()), 5e4F));
  ASSERT_TRUE(refit(a));
  EXPECT_EQ(answer(), before);
}

TEST_F(Refit, TinyWeightsKeepTheirDigitsForAScaleThatComesLater) {
  constexpr int64_t kSize = DenseModel::kSize;
  Floats diagonal(kSize * kSize);
  for (int64_t k = 0; k < kSize; ++k) diagonal[k * kSize + k] = k == 0 ? 1e-9F : 1;
  config->setFlag(BuilderFlag::kFP16);
  prepare(onnx_model({{"x", OnnxValue::kFloat, {1, kSize}}},
                     {{"scale", "Mul", {"w", "gain"}, {"s"}}, {"product", "MatMul", {"x", "s"}, {"y"}}},
                     {{"y", OnnxValue::kFloat, {1, kSize}}},
                     {{"w", {kSize, kSize}, diagonal}, {"gain", {}, Floats{1}}}));
  ASSERT_TRUE(refit({{"gain", {1e9F}}}));
  EXPECT_NEAR(answer(Floats(kSize, 1))[0], 1, 1e-3);
}

TEST_F(Refit, ConstantsThatWereMergedOrWrittenIntoKernelsChangeToo) {
  prepare(onnx_model({{"x", OnnxValue::kFloat, {2}}},
                     {{"a", "Mul", {"x", "twin"}, {"a"}},
                      {"b", "Add", {"a", "other_twin"}, {"b"}},
                      {"c", "Mul", {"b", "one"}, {"c"}},
                      {"d", "Add", {"c", "zeros"}, {"y"}}},
                     {{"y", OnnxValue::kFloat, {2}}},
                     {{"twin", {2}, Floats{1, 2}},
                      {"other_twin", {2}, Floats{1, 2}},
                      {"one", {}, Floats{1}},
                      {"zeros", {2}, Floats{0, 0}}}));
  EXPECT_THAT(answer({1, 2}), ElementsAre(2, 6));
  ASSERT_TRUE(refit({{"other_twin", {3, 4}}}));
  EXPECT_THAT(answer({1, 2}), ElementsAre(4, 8));
  ASSERT_TRUE(refit({{"one", {10}}, {"zeros", {1, 2}}}));
  EXPECT_THAT(answer({1, 2}), ElementsAre(41, 82));

  stoker::setRecompilation(*runtime, false);
  context = own(load(*own(engine->serialize()))->createExecutionContext());
  EXPECT_THAT(answer({1, 2}), ElementsAre(41, 82));
}

TEST_F(Refit, AChangeOfShapeIsRefusedAndChangesNothing) {
  prepare(onnx_model({{"x", OnnxValue::kFloat, {2}}}, {{"grow", "Tile", {"x", "times"}, {"y"}}},
                     {{"y", OnnxValue::kFloat, {4}}}, {{"times", {1}, Shape{2}}}));
  EXPECT_EQ(refitter->getAllWeights(0, nullptr), 0);
  const int64_t times = 3;
  ASSERT_TRUE(refitter->setNamedWeights("times", {DataType::kINT64, &times, 1}));
  EXPECT_FALSE(refitter->refitCudaEngine());
  expect_error({"shape of 'y'"});
  EXPECT_THAT(answer({1, 2}), ElementsAre(1, 2, 1, 2));
}

TEST_F(Refit, WeightsAreListedAndChecked) {
  prepare(a.onnx());
  std::array<const char*, 3> names{};
  EXPECT_EQ(refitter->getAllWeights(2, names.data()), 3);
  EXPECT_THAT(names, ElementsAre(StrEq("first"), StrEq("scale"), nullptr));
  EXPECT_EQ(refitter->getWeightsPrototype("scale").count, DenseModel::kSize);
  EXPECT_FALSE(refitter->setNamedWeights("third", weights(b.scale)));
  expect_error({"no weights 'third'"});
  EXPECT_FALSE(refitter->setNamedWeights("first", weights(b.scale)));
  expect_error({"'first'", "9216 FP32", "96x96"});
  EXPECT_FALSE(refitter->setNamedWeights("scale", {DataType::kFLOAT, nullptr, DenseModel::kSize}));
  expect_error({"setNamedWeights"});

  ASSERT_TRUE(refitter->setNamedWeights("scale", weights(b.scale)) && refitter->unsetNamedWeights("scale"));
  ASSERT_TRUE(refitter->refitCudaEngine());
  EXPECT_THAT(answer(), Near(a.apply(dense_input()), 1e-4F));
}

TEST_F(Refit, WeightsMayComeFromTheDevice) {
  prepare(a.onnx());
  const auto device = own(stoker::openDevice(*engine));
  const auto stream = own(device->createStream());
  const auto buffer = own(device->allocate(b.scale.size() * sizeof(float)));
  ASSERT_TRUE(stream->copy(buffer->data(), b.scale.data(), b.scale.size() * sizeof(float)) && stream->synchronize());
  engine.reset();
  ASSERT_TRUE(refitter->setNamedWeights("scale", {DataType::kFLOAT, buffer->data(), DenseModel::kSize},
                                        TensorLocation::kDEVICE));
  ASSERT_TRUE(refitter->refitCudaEngineAsync(stream->get()));
  EXPECT_THAT(answer(), Near(DenseModel{.scale = b.scale}.apply(dense_input()), 1e-4F));
}

TEST_F(Refit, AModelOfTheSameStructureGivesAllItsWeights) {
  prepare(a.onnx());
  const auto from_model = own(nvonnxparser::createParserRefitter(*refitter, logger));
  const auto take = [&](const std::string& model) { return from_model->refitFromBytes(model.data(), model.size()); };
  EXPECT_FALSE(take(onnx_model({}, {}, {{"first", OnnxValue::kFloat, {1}}}, {{"first", {1}, Floats{1}}})));
  expect_error({"'first'", "FP32 96x96 in the engine", "FP32 1 in the model"});
  EXPECT_FALSE(take(onnx_model({}, {}, {{"first", OnnxValue::kFloat, {96, 96}}}, {{"first", {96, 96}, b.first}})));
  expect_error({"lacks", "'scale'"});
  EXPECT_EQ(from_model->getError(1)->code(), nvonnxparser::ErrorCode::kREFIT_FAILED);
  ASSERT_TRUE(refitter->refitCudaEngine());
  EXPECT_THAT(answer(), Near(a.apply(dense_input()), 1e-4F));

  ASSERT_TRUE(take(b.onnx()) && refitter->refitCudaEngine());
  EXPECT_THAT(answer(), Near(b.apply(dense_input()), 1e-4F));
}

TEST_F(Refit, NeedsTheFlag) {
  add_relu();
  EXPECT_EQ(createInferRefitter(*build_and_load(), logger), nullptr);
  expect_error({"kREFIT"});
}

}  // namespace
}  // namespace api_test
