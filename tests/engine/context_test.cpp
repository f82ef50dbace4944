#include <thread>

#include "engine/engine_state.h"
#include "engine/networks.h"

namespace stoker::test {
namespace {

using engine::Context;
using testing::ElementsAre;

auto dynamic_engine() {
  return cpu_engine(dense_network(), {.profiles = {dense_profile(0, 4, 300), dense_profile(7, 7, 7)}});
}

TEST(Context, RunsEveryShapeOfEveryProfile) {
  Context context(dynamic_engine());
  EXPECT_FALSE(context.all_shapes_set());
  EXPECT_THAT(context.shape(2), ElementsAre(-1, 3));
  for (const int batch : {1, 4, 300, 0, 4}) expect_dense_answer(context, batch);
  context.set_profile(1);
  EXPECT_TRUE(context.all_shapes_set());
  expect_dense_answer(context, 7);
  EXPECT_THAT([&] { context.set_profile(2); }, fails_with("no optimisation profile 2"));
}

TEST(Context, RefusesAShapeOutsideTheProfileAndStaysUsable) {
  Context context(dynamic_engine());
  context.set_input_shape(0, {5, 2});
  EXPECT_THAT(([&] { context.set_input_shape(0, {301, 2}); }), fails_with("'x'", "axis 0 is 301", "0 to 300"));
  EXPECT_THAT([&] { context.set_input_shape(0, {5}); }, fails_with("'x' has 2 dimensions"));
  EXPECT_THAT(([&] { context.set_input_shape(2, {5, 3}); }), fails_with("'y' is an output"));
  EXPECT_THAT(context.shape(0), ElementsAre(5, 2));
  EXPECT_THAT([&] { context.enqueue(nullptr); }, fails_with("'bias'", "not been set"));
  context.set_input_shape(1, {6, 3});
  EXPECT_THAT([&] { context.enqueue(nullptr); }, fails_with("'x' is 5", "'bias' is 6"));
  expect_dense_answer(context, 6);
}

TEST(Context, TakesOnlyTheMultiplesThatWerePromised) {
  const auto with = [](const std::string& name, int64_t factor) {
    return cpu_engine(dense_network(), {.profiles = {dense_profile(0, 8, 40)}, .multiples = {{name, factor}}});
  };
  Context context(with("batch", 4));
  for (const int batch : {4, 8, 40, 0, 12}) expect_dense_answer(context, batch);
  EXPECT_THAT(([&] { context.set_input_shape(0, {6, 2}); }), fails_with("'x'", "axis 0 is 6", "multiple of 4"));
  context.set_input_shape(1, {16, 3});
  EXPECT_THAT([&] { context.enqueue(nullptr); }, fails_with("'x' is 12", "'bias' is 16"));

  EXPECT_THAT([&] { with("bach", 4); }, fails_with("'bach'", "[batch]"));
  EXPECT_THAT([&] { with("batch", 0); }, fails_with("positive"));
  EXPECT_THAT([&] { with("batch", 16); }, fails_with("multiple of 16", "0, 8 and 40"));
}

TEST(Context, ChecksGuards) {
  NetworkMaker maker;
  const auto pairs = maker.weights<int64_t>("pairs", DType::i64, {2}, {-1, 2});
  maker.network.outputs = {maker.node("fold", "Reshape", {maker.input("x", {{}}), pairs})};
  Context context(cpu_engine(maker.network, {.profiles = {{{"x", {{2}, {4}, {8}}}}}}));
  context.set_input_shape(0, {6});
  EXPECT_THAT([&] { context.set_input_shape(0, {5}); }, fails_with("'x' 5", "fold"));
  EXPECT_THAT(context.shape(1), ElementsAre(3, 2));
}

TEST(Context, NamesAnUnboundMisspeltOrMisalignedTensor) {
  const auto loaded = cpu_engine(dense_network(1));
  Context context(loaded);
  std::vector<float> data(4);
  context.set_address(0, data.data());
  context.set_address(1, data.data() + 1);
  EXPECT_THAT([&] { context.enqueue(nullptr); }, fails_with("output 'y'"));
  EXPECT_THAT([&] { loaded->port_named("z"); }, fails_with("'z'", "'x', 'bias', 'y'"));
  EXPECT_THAT([&] { context.set_address(2, reinterpret_cast<char*>(data.data()) + 2); }, fails_with("'y'", "aligned"));
  EXPECT_EQ(context.address(2), nullptr);
}

TEST(Context, ProfilesEachStepAndLeavesTheOutputsRight) {
  const auto loaded = cpu_engine(dense_network(1));
  Context context(loaded);
  std::vector<float> x{1, 1}, bias{1, 1, 1}, y(3);
  for (int port = 0; std::vector<float> * data : {&x, &bias, &y}) context.set_address(port++, data->data());
  const std::vector<Context::StepTime> times = context.run_profiled(nullptr);
  EXPECT_THAT(y, ElementsAre(6, 8, 0));
  const std::vector<engine::StepInfo> steps = loaded->steps(0);
  ASSERT_EQ(times.size(), steps.size());
  EXPECT_EQ(times[0].name, steps[0].name);
  EXPECT_GT(times[0].milliseconds, 0);
}

TEST(Engine, DescribesItsSteps) {
  const std::vector<engine::StepInfo> steps = cpu_engine(wide_product())->steps(0);
  ASSERT_EQ(steps.size(), 1);
  EXPECT_EQ(steps[0].name, "y");
  EXPECT_EQ(steps[0].kind, "MatMul");
  EXPECT_EQ(steps[0].sizes, "f32 m=32 n=128 k=64");
  EXPECT_THAT(steps[0].inputs, testing::Contains(testing::FieldsAre("x", DType::f32, Extents{32, 64}, false)));
  EXPECT_THAT(steps[0].outputs, ElementsAre(testing::FieldsAre("y", DType::f32, Extents{32, 128}, false)));
}

TEST(Context, SharesAnEngineWithOthersOnOtherThreads) {
  const auto loaded = dynamic_engine();
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread)
    threads.emplace_back([&loaded, thread] {
      Context context(loaded);
      for (int run = 0; run < 20; ++run) expect_dense_answer(context, 1 + (run + thread) % 9);
    });
}

/// Stands in for an engine's device, to count what is recorded and replayed.
struct RecordingDevice : plan::Device {
  struct Recorded : plan::Recording {
    RecordingDevice& device;
    std::shared_ptr<int> token = device.token;

    explicit Recorded(RecordingDevice& device) : device(device) {}
    void replay(plan::Stream /*stream*/) override { ++device.replays; }
    void amend(size_t /*part*/, const Work& /*work*/) override {}
  };

  std::shared_ptr<plan::Device> real;
  std::shared_ptr<int> token = std::make_shared<int>();  ///< Each living recording shares it.
  int replays = 0;
  bool capturing = false;

  int64_t recordings() const { return token.use_count() - 1; }

  std::unique_ptr<plan::Recording> record(const std::vector<Work>& /*parts*/) override {
    return std::make_unique<Recorded>(*this);
  }
  bool is_capturing(plan::Stream /*stream*/) const override { return capturing; }

  const ir::Target& target() const override { return real->target(); }
  std::string description() const override { return {}; }
  plan::Tactics tactics(const ir::Group&, const plan::TacticRequest&) const override { return {}; }
  plan::Memory allocate(size_t bytes) override { return real->allocate(bytes); }
  void upload(void*, const void*, size_t) override {}
  void download(void*, const void*, size_t) override {}
  void synchronize(plan::Stream) override {}
  void execute(const Work&) override {}
  double time(const Work&) override { return 0; }
};

TEST(Context, ReplaysRunsThatRepeatUnlessTheCallerCaptures) {
  const auto loaded = cpu_engine(dense_network(1));
  const auto device = std::make_shared<RecordingDevice>();
  device->real = std::exchange(const_cast<engine::Engine::State&>(*loaded->state()).device, device);
  Context context(loaded);
  std::vector<float> inputs(3), outputs(1000);
  context.set_address(0, inputs.data());
  context.set_address(1, inputs.data());
  const auto replays_into = [&](int position) {
    const int before = device->replays;
    context.set_address(2, &outputs[position]);
    context.enqueue(nullptr);
    return device->replays > before;
  };

  EXPECT_FALSE(replays_into(0) || replays_into(1));
  EXPECT_TRUE(replays_into(0) && replays_into(1) && replays_into(0) && replays_into(0));
  EXPECT_EQ(device->recordings(), 2);
  device->capturing = true;
  EXPECT_FALSE(replays_into(0));
  device->capturing = false;
  context.set_replay(false);
  EXPECT_FALSE(replays_into(0));
  context.set_replay(true);
  for (int position = 2; position < 900; ++position) EXPECT_TRUE(!replays_into(position) && replays_into(position));
  EXPECT_LE(device->recordings(), 64);
}

/// Doubles x as many times as its first input says.
network::Network doubling_loop() {
  NetworkMaker body;
  body.input("iteration", {}, DType::i64);
  const auto going = body.input("going", {}, DType::boolean);
  const auto value = body.input("value", {{1}});
  body.network.outputs = {going, body.node("doubled", "Add", {value, value})};
  NetworkMaker maker;
  const auto count = maker.input("count", {}, DType::i64);
  const network::Subgraph subgraph{std::make_shared<const network::Network>(body.network), 3};
  maker.network.outputs = {
      maker.node("y", "Loop", {count, network::kAbsent, maker.input("x", {{1}})}, {{"body", subgraph}})};
  return maker.network;
}

TEST(Context, ARunawayLoopCanBeCancelledAndTheNextRunIsRight) {
  Context context(cpu_engine(doubling_loop()));
  int64_t count = INT64_MAX;
  float x = 1;
  float y = 0;
  context.set_address(0, &count);
  context.set_address(1, &x);
  context.set_address(2, &y);
  {
    const std::jthread watchdog([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::yield()) context.cancel();
    });
    EXPECT_THAT([&] { context.enqueue(nullptr); }, fails_with("cancelled"));
  }
  count = 3;
  context.enqueue(nullptr);
  EXPECT_EQ(y, 8);
}

}  // namespace
}  // namespace stoker::test
