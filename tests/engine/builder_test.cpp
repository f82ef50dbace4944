#include <cstdlib>

#include "cuda/device.h"
#include "engine/blueprint.h"
#include "engine/networks.h"
#include "engine/placement.h"
#include "support/nvrtc.h"

namespace stoker::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

auto building(network::Profile profile) {
  return [profile = std::move(profile)] { engine::build(dense_network(), {.profiles = {profile}}, kCpu, {}); };
}

struct Warnings {
  std::vector<std::string> lines;
  Log log{[this](Severity severity, const std::string& line) {
    if (severity == Severity::warning) lines.push_back(line);
  }};
};

TEST(Profile, DimensionsOfOneNameShareASymbolAndARange) {
  network::Profile profile = dense_profile(1, 4, 8);
  profile["bias"] = dense_profile(2, 4, 16)["bias"];
  const engine::SymbolicProfile symbolic = engine::symbolic_profiles(dense_network(), {profile}).front();
  EXPECT_THAT(symbolic.optimum, ElementsAre(4));
  EXPECT_EQ(symbolic.shapes[0][0], ir::symbol(0, {2, 8}));
  EXPECT_EQ(symbolic.shapes[1][0], symbolic.shapes[0][0]);
}

TEST(Profile, ADynamicOneGetsASecondPlanForItsOptimum) {
  const network::BuildOptions options{.profiles = {dense_profile(1, 4, 8), dense_profile(3, 3, 3)}};
  const engine::Blueprint blueprint = engine::make_blueprint(dense_network(), options, {}, {});
  ASSERT_EQ(blueprint.jobs.size(), 3);
  EXPECT_TRUE(blueprint.jobs[blueprint.profiles[0].specialised.first_job].program->outputs[0].shape[0].is(4));
  EXPECT_THAT(blueprint.jobs[blueprint.profiles[0].general.first_job].typical_symbols, ElementsAre(4));
  EXPECT_EQ(blueprint.profiles[1].general.first_job, blueprint.profiles[1].specialised.first_job);
}

TEST(Profile, ThatDoesNotFitIsRefused) {
  const auto with = [](const std::string& input, network::ShapeRange range) {
    network::Profile profile = dense_profile(1, 2, 4);
    profile[input] = std::move(range);
    return building(profile);
  };
  EXPECT_THAT([] { engine::build(dense_network(), {}, kCpu, {}); }, fails_with("'x'", "dynamic"));
  EXPECT_THAT(with("z", {}), fails_with("no input 'z'", "'x', 'bias'"));
  EXPECT_THAT(with("x", {{1}, {2}, {4}}), fails_with("does not fit input 'x'"));
  EXPECT_THAT(with("x", {{1, 2}, {2, 2}, {4, 3}}), fails_with("4x3 does not fit input 'x'"));
  EXPECT_THAT(with("x", {{3, 2}, {2, 2}, {4, 2}}), fails_with("axis 0 of input 'x'", "3, 2 and 4"));
  EXPECT_THAT(with("x", {{1, 2}, {3, 2}, {4, 2}}), fails_with("'x'", "'bias'", "'batch'"));
}

TEST(Builder, KeepsTheNamesOrderAndTypesOfInputsAndOutputs) {
  NetworkMaker maker;
  maker.input("unused", {{2}}, DType::i64);
  const auto image = maker.input("image:0", {{-1}, {2}, {2}});
  maker.network.outputs = {maker.node("z", "Flatten", {image}), maker.node("a", "Shape", {image})};
  const auto loaded =
      cpu_engine(maker.network, {.fp16 = true, .profiles = {{{"image:0", {{1, 2, 2}, {1, 2, 2}, {5, 2, 2}}}}}});
  const auto port = [](const char* name, bool is_input, DType dtype, const Extents& shape) {
    return testing::FieldsAre(name, is_input, dtype, shape, false, std::nullopt);
  };
  EXPECT_THAT(std::vector(loaded->ports().begin(), loaded->ports().end()),
              ElementsAre(port("unused", true, DType::i64, {2}), port("image:0", true, DType::f32, {-1, 2, 2}),
                          port("z", false, DType::f32, {-1, 4}), port("a", false, DType::i64, {3})));
}

DType product_type(const network::BuildOptions& options, const ir::Target& target, const Log& log = {}) {
  const engine::Blueprint blueprint = engine::make_blueprint(wide_product(), options, target, log);
  for (const ir::Group& group : blueprint.jobs[0].program->steps)
    if (const auto* product = group.as<ir::Product>()) return group.slots[product->b.slot].dtype;
  fail("there is no product");
}

TEST(Builder, UsesTheNextSafeTypeWhereOneIsMissing) {
  Warnings warnings;
  EXPECT_EQ(product_type({.bf16 = true}, cuda::target_named("sm_86"), warnings.log), DType::bf16);
  EXPECT_EQ(product_type({.bf16 = true}, {}, warnings.log), DType::bf16);
  EXPECT_EQ(product_type({.fp16 = true}, {}, warnings.log), DType::f16);
  EXPECT_EQ(product_type({.bf16 = true}, cuda::target_named("sm_75"), warnings.log), DType::f32);
  EXPECT_THAT(warnings.lines, ElementsAre(HasSubstr("sm_75 has no BF16")));
}

class Placement : public testing::Test {
 protected:
  void SetUp() override { unsetenv("STOKER_DEVICE"); }
  void TearDown() override { unsetenv("STOKER_DEVICE"); }

  Warnings warnings_;
};

TEST_F(Placement, TheArgumentOverridesTheEnvironment) {
  setenv("STOKER_DEVICE", "cpu", 1);
  EXPECT_FALSE(engine::device_for_build({}, warnings_.log)->target().is_gpu());
  EXPECT_FALSE(engine::device_for_load({}, true, {}, warnings_.log)->target().is_gpu());
  setenv("STOKER_DEVICE", "tpu", 1);
  EXPECT_THAT([] { engine::device_for_build({}, {}); }, fails_with("STOKER_DEVICE", "'tpu'"));
  EXPECT_FALSE(engine::device_for_build(kCpu, warnings_.log)->target().is_gpu());
  EXPECT_THAT(warnings_.lines, ElementsAre());
}

TEST_F(Placement, ATargetNeedsNoGpu) {
  const auto device = engine::device_for_build({.target = "sm_86"}, {});
  EXPECT_EQ(device->target().architecture, 86);
  EXPECT_FALSE(device->present());
  EXPECT_THAT(([] { engine::device_for_build({"cpu", "sm_86"}, {}); }), fails_with("CPU", "sm_86"));
}

TEST_F(Placement, AnEngineForAGpuCanBeInspectedWithoutOneOrRunOnTheCpu) {
  if (!has_nvrtc()) GTEST_SKIP() << "NVRTC is missing";
  const engine::Placement absent{.target = "sm_86"};
  const Bytes file = engine::build(dense_network(2), {}, absent, {});
  const auto inspected = engine::Engine::load(file, absent, warnings_.log);
  EXPECT_FALSE(inspected->steps(0).at(0).tactic.empty());
  EXPECT_THAT([&] { engine::Context{inspected}; }, fails_with("sm_86", "only a target"));
  EXPECT_THAT(warnings_.lines, ElementsAre());

  engine::Context context(engine::Engine::load(file, kCpu, warnings_.log));
  expect_dense_answer(context, 2);
  EXPECT_THAT(warnings_.lines, ElementsAre(HasSubstr("another device (sm_86)")));
}

TEST_F(Placement, NothingMeantForAGpuFallsBackToTheCpu) {
  if (cuda::machine_has_gpu()) GTEST_SKIP() << "this machine has a GPU";
  EXPECT_FALSE(engine::device_for_build({}, warnings_.log)->target().is_gpu());
  EXPECT_THAT(warnings_.lines, ElementsAre(HasSubstr("no NVIDIA GPU")));
  EXPECT_THROW(engine::device_for_build({.device = "0"}, {}), Error);
  EXPECT_THROW(engine::device_for_load({.device = "0"}, false, {}, {}), Error);
  EXPECT_THAT([] { engine::device_for_load({}, true, {}, {}); }, fails_with("built for a GPU", "'cpu'"));
}

}  // namespace
}  // namespace stoker::test
