#include "plan/planner.h"

#include <gmock/gmock.h>

#include <set>

#include "plan/recent_runs.h"
#include "plan/scripted_device.h"
#include "support/groups.h"

namespace stoker::test {
namespace {

using ir::Expr;
using Kind = ir::Buffer::Kind;
using Stage = Script::Stage;
using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr int kCount = 1024;
constexpr size_t kBytes = kCount * sizeof(float);

/// buffers[to] = buffers[a] + buffers[b]
ir::Group sum(int to, int a, int b, const Expr& count = kCount) {
  ir::Group group{.domain = {count}, .origins = {"sum"}};
  const Expr first = add_input(group, DType::f32);
  add_output(group, DType::f32, first + add_input(group, DType::f32));
  group.slots[0].buffer = a;
  group.slots[1].buffer = b;
  group.slots[2].buffer = to;
  return group;
}

/// Buffer 0 is the input and buffer 1 the output.
ir::Program program_of(const Expr& count = kCount) {
  return {.buffers = {{Kind::input, DType::f32, count}, {Kind::output, DType::f32, count}},
          .inputs = {{DType::f32, {count}}},
          .outputs = {{DType::f32, {count}}}};
}

int add_buffer(ir::Program& program, ir::Buffer buffer) {
  program.buffers.push_back(std::move(buffer));
  return static_cast<int>(program.buffers.size()) - 1;
}

plan::Job job_of(ir::Program program, std::vector<int64_t> typical = {}) {
  return {std::make_shared<const ir::Program>(std::move(program)), std::move(typical)};
}

/// Doubles its input `times` times, with the same Group each time.
ir::Program doubling(int times, const Expr& count = kCount) {
  ir::Program program = program_of(count);
  for (int step = 0, from = 0; step < times; ++step) {
    const int to = step == times - 1 ? 1 : add_buffer(program, {Kind::temporary, DType::f32, count});
    program.steps.push_back(sum(to, from, from, count));
    from = to;
  }
  return program;
}

/// Adds a constant of threes, doubled `times` times by setup.
ir::Program adding_prepared(int times) {
  ir::Program program = program_of();
  int weights =
      add_buffer(program, {Kind::constant, DType::f32, kCount, 0, Bytes::adopt(std::vector(kCount, 3.0F)), {}});
  for (uint64_t step = 1; step <= times; ++step) {
    const int doubled = add_buffer(program, {.kind = Kind::prepared, .count = kCount, .key = {step}});
    program.setup.push_back(sum(doubled, weights, weights));
    weights = doubled;
  }
  program.steps.push_back(sum(1, 0, weights));
  return program;
}

class Planner : public testing::Test {
 protected:
  void tune() { plan::tune(device_, jobs_, settings_, answers_); }
  std::vector<plan::Plan> load() { return plan::load(device_, jobs_, settings_, answers_); }
  std::string tuned_tactic() {
    tune();
    return load().front().steps().front().at({}).tactic;
  }

  /// The output for an input of ones.
  std::vector<float> run(const plan::Plan& plan, std::vector<int64_t> symbols = {}) {
    std::vector<float> input(symbols.empty() ? kCount : symbols[0], 1), output(input.size());
    const plan::Memory arena = device_.allocate(plan.arena_bytes());
    plan.run({std::vector<void*>{input.data()}, std::vector<void*>{output.data()}, symbols, arena.get()}, nullptr);
    return output;
  }

  ScriptedDevice device_;
  std::vector<plan::Job> jobs_{job_of(doubling(4))};
  std::vector<std::string> lines_;
  plan::Settings settings_{.log = Log([this](Severity, const std::string& line) { lines_.push_back(line); })};
  plan::Answers answers_;
};

TEST_F(Planner, TimesBehindAShortStepWhoseInputIsKept) {
  struct CountingDevice : ScriptedDevice {
    std::vector<int> kernels_timed;

    double time(const Work& work) override {
      const int before = runs;
      const double milliseconds = ScriptedDevice::time(work);
      kernels_timed.push_back(runs - before);
      return milliseconds;
    }
  };
  ir::Program program = doubling(4);
  program.steps[2] = sum(4, 3, 3, kCount / 2);
  for (const double milliseconds : {0.005, 1.0}) {
    CountingDevice device;
    device.scripts = {{"one", milliseconds}, {"other", milliseconds}};
    std::set<void*> written;
    device.observer = [&](const plan::Arguments& step) { written.insert(step.slots[2]); };
    plan::Answers answers;
    plan::tune(device, std::vector{job_of(program)}, settings_, answers);
    const int kernels = milliseconds < 1 ? 2 : 1;
    EXPECT_EQ(device.kernels_timed, (std::vector{1, 1, 1, kernels, kernels}));
    EXPECT_EQ(written.size(), 4);
  }
}

/// Keeps the slots of each step that reaches it, whether issued or replayed.
struct RecordingDevice : ScriptedDevice {
  using Steps = std::vector<std::vector<void*>>;

  struct Recording : plan::Recording {
    RecordingDevice* device = nullptr;
    std::vector<Steps> parts;

    void replay(plan::Stream /*stream*/) override {
      ++device->calls;
      for (const Steps& steps : parts) device->done.insert(device->done.end(), steps.begin(), steps.end());
    }
    void amend(size_t part, const Work& work) override {
      ++device->amendments;
      work(&(parts.at(part) = {}));
    }
  };

  Steps done;
  int calls = 0;
  int amendments = 0;

  RecordingDevice() {
    observer = [this](const plan::Arguments& step) {
      calls += step.stream == nullptr ? 1 : 0;
      (step.stream ? *static_cast<Steps*>(step.stream) : done).emplace_back(step.slots.begin(), step.slots.end());
    };
  }

  std::unique_ptr<plan::Recording> record(const std::vector<Work>& parts) override {
    auto recording = std::make_unique<Recording>();
    recording->device = this;
    for (const Work& part : parts) part(&recording->parts.emplace_back());
    return recording;
  }
};

struct Visit {
  int input, output;  ///< Offsets.
  int calls, amendments;
};

/// Of nine steps, the first and the fifth read the input, and the last writes the output.
void expect_visits(RecordingDevice& device, std::initializer_list<Visit> visits) {
  ir::Program program = doubling(9);
  program.steps[4].slots[1].buffer = 0;
  plan::Answers answers;
  const std::vector<plan::Plan> plans = plan::load(device, std::vector{job_of(program)}, {}, answers);
  const plan::Memory arena = device.allocate(plans[0].arena_bytes());
  std::vector<float> input(2 * kCount), output(2 * kCount);

  plan::RecentRuns recent;
  for (const Visit& visit : visits) {
    const plan::Run run{plans.data(), {}, {&input[visit.input], &output[visit.output]}, arena.get()};
    plans[0].run(run.bindings(), nullptr);
    const RecordingDevice::Steps expected = std::exchange(device.done, {});
    device.calls = device.amendments = 0;
    recent.make_latest(run);
    recent.issue_latest(device, nullptr, /*replay=*/true);
    EXPECT_EQ(std::exchange(device.done, {}), expected);
    EXPECT_EQ(std::pair(device.calls, device.amendments), std::pair(visit.calls, visit.amendments));
  }
}

TEST_F(Planner, AmendsTheStepsWhoseTensorsHaveMoved) {
  RecordingDevice device;
  expect_visits(device, {{0, 0, 9, 0}, {4, 4, 1, 0}, {8, 8, 1, 3}, {4, 4, 1, 0}, {8, 12, 1, 1}, {12, 12, 1, 2}});
}

TEST_F(Planner, ReplaysAroundStepsThatCannotBeAmended) {
  RecordingDevice device;
  device.is_amendable = false;
  expect_visits(device, {{0, 0, 9, 0}, {4, 4, 5, 0}, {8, 8, 5, 0}, {4, 4, 1, 0}, {12, 12, 5, 0}});
}

TEST_F(Planner, WhatWinsAtARungServesTheSizesUpToIt) {
  jobs_ = {job_of(doubling(2, ir::symbol(0, {1, 100})), {20})};
  jobs_[0].ladder = {{10}, {20}, {30}, {40}};
  device_.most_offers = 1;
  // Each rung is offered one of these. The second is a poor guess, which its neighbour's beats.
  device_.scripts = {{.name = "small", .best_size = 10},
                     {.name = "poor", .milliseconds = 50, .best_size = 20},
                     {.name = "large", .workspace_bytes = 512, .best_size = 35}};
  tune();
  EXPECT_EQ(device_.compiles, 3);
  EXPECT_EQ(answers_.binaries.entries().size(), 2);
  const std::vector<plan::Plan> plans = load();
  for (const auto& [size, tactic] : {std::pair{1, "small"}, {20, "small"}, {21, "large"}, {100, "large"}}) {
    EXPECT_EQ(plans[0].steps()[0].at(std::vector<int64_t>{size}).tactic, tactic);
    EXPECT_THAT(run(plans[0], {size}), Each(4));
  }
  EXPECT_EQ(device_.compiles, 3);
}

/// Has a clock of its own, which only replays move.
struct RematchDevice : ScriptedDevice {
  struct Recording : plan::Recording {
    RematchDevice* device = nullptr;
    double milliseconds = 0;

    void replay(plan::Stream /*stream*/) override { device->clock += milliseconds; }
    void amend(size_t /*part*/, const Work& /*work*/) override {}
  };
  struct Event : plan::Event {
    RematchDevice* device = nullptr;
    double time = 0;

    void record(plan::Stream /*stream*/) override { time = device->clock; }
    void synchronize() const override {}
    void hold(plan::Stream /*stream*/) const override {}
    double milliseconds_since(const plan::Event& start) const override {
      return time - dynamic_cast<const Event&>(start).time;
    }
  };

  double clock = 0;

  std::unique_ptr<plan::Recording> record(const std::vector<Work>& parts) override {
    auto recording = std::make_unique<Recording>();
    recording->device = this;
    observer = [&](const plan::Arguments& /*step*/) { recording->milliseconds += latest->milliseconds_in_plan; };
    for (const Work& part : parts) part(nullptr);
    observer = {};
    return recording;
  }
  std::unique_ptr<plan::Event> create_event() override {
    auto event = std::make_unique<Event>();
    event->device = this;
    return event;
  }
};

TEST_F(Planner, ACloseLoserWinsIfTheWholePlanIsFasterWithIt) {
  for (const auto& [effort, winner] : {std::pair{2, "best alone"}, {3, "best in the plan"}}) {
    RematchDevice device;
    device.scripts = {{.name = "best alone", .milliseconds = 1, .milliseconds_in_plan = 3},
                      {.name = "best in the plan", .milliseconds = 1.1, .milliseconds_in_plan = 2},
                      {.name = "as good", .milliseconds = 1.2, .milliseconds_in_plan = 2},
                      {.name = "far behind", .milliseconds = 5, .milliseconds_in_plan = 1}};
    settings_.request.effort = effort;
    plan::Answers answers;
    plan::tune(device, jobs_, settings_, answers);
    EXPECT_EQ(answers.choices.entries().begin()->second, winner);
  }
}

TEST_F(Planner, ManyRungsShareFewCandidates) {
  jobs_ = {job_of(doubling(1, ir::symbol(0, {1, 100})), {10})};
  jobs_[0].ladder = {{10}, {30}, {50}, {70}, {90}};
  device_.most_offers = 3;
  device_.scripts.clear();
  for (int64_t size = 1; size <= 100; ++size)
    device_.scripts.push_back({.name = std::to_string(size), .best_size = size});
  tune();
  EXPECT_EQ(device_.compiles, 9);
  EXPECT_EQ(load()[0].steps()[0].at(std::vector<int64_t>{90}).tactic, "90");
}

TEST_F(Planner, KeepsOnlyTheFastestAndTriesEqualGroupsOnce) {
  device_.scripts = {{"slow", 3}, {"fast", 1}, {"middling", 2}, {.name = "naive", .last_resort = true}};
  EXPECT_EQ(tuned_tactic(), "fast");
  EXPECT_EQ(device_.compiles, 3);
  EXPECT_EQ(device_.timings, 3);
  ASSERT_EQ(answers_.binaries.entries().size(), 1);
  EXPECT_EQ(answers_.binaries.entries().begin()->second.text(), "fast");
  EXPECT_THAT(lines_, Contains(AllOf(HasSubstr("Timed"), HasSubstr("2000.00 us middling"), HasSubstr("sum"))));
  EXPECT_THAT(run(load().front()), Each(16));
}

TEST_F(Planner, AnAnswerSparesAllTimingAndCompiling) {
  device_.scripts = {{"slow", 3}, {"fast", 1}};
  tune();
  device_.compiles = device_.timings = 0;
  EXPECT_EQ(tuned_tactic(), "fast");
  EXPECT_EQ(device_.compiles + device_.timings, 0);
}

TEST_F(Planner, AnAnswerThatIsNoLongerOfferedGivesWayToTheFavourite) {
  device_.scripts = {{"slow", 3}, {"fast", 1}};
  tune();
  device_.scripts = {{"new", 2}, {"slow", 3}};
  EXPECT_EQ(load().front().steps().front().at({}).tactic, "new");
}

TEST_F(Planner, DropsATacticThatFailsAtAnyStageAndEffort) {
  for (const int effort : {0, 3}) {
    for (const Stage stage : {Stage::compile, Stage::load, Stage::run}) {
      plan::Answers answers;
      lines_.clear();
      settings_.request.effort = effort;
      device_.scripts = {{"faulty", 1, stage}, {"sound", 2}};
      plan::tune(device_, jobs_, settings_, answers);
      EXPECT_EQ(plan::load(device_, jobs_, settings_, answers).front().steps().front().at({}).tactic, "sound");
      EXPECT_THAT(lines_, Contains(HasSubstr("faulty: it cannot")).Times(1));
    }
  }
}

TEST_F(Planner, TurnsToTheLastResortAndThenGivesEveryReason) {
  device_.scripts = {{.name = "naive", .last_resort = true}, {"a", 1, Stage::run}, {"b", 1, Stage::compile}};
  EXPECT_EQ(tuned_tactic(), "naive");
  device_.scripts = {{"a", 1, Stage::load}, {"b", 1, Stage::compile}};
  EXPECT_THAT([&] { tune(); },
              ThrowsMessage<Error>(AllOf(HasSubstr("sum"), HasSubstr("a: it cannot load"), HasSubstr("b: it cannot"))));
}

TEST_F(Planner, TheWorkspaceLimitIsACapAndNoAllocation) {
  device_.scripts = {{"greedy", 1, Stage::none, 2 << 20}, {"modest", 2, Stage::none, 512}, {"frugal", 3}};
  settings_.workspace_limit = 1 << 20;
  EXPECT_EQ(tuned_tactic(), "modest");
  EXPECT_THAT(run(load().front()), Each(16));
  EXPECT_LE(device_.largest_allocation, 3 * kBytes);  // the tuner's arena
}

TEST_F(Planner, TimesNothingWithOneCandidateOrAtLevelZero) {
  tune();
  EXPECT_EQ(device_.timings + device_.runs, 0);
  device_.scripts = {{"favourite", 3}, {"fast", 1}};
  settings_.request.effort = 0;
  device_.compiles = 0;
  EXPECT_EQ(tuned_tactic(), "favourite");
  EXPECT_EQ(device_.timings, 0);
  EXPECT_EQ(device_.compiles, 1);
}

TEST_F(Planner, AnAbsentDeviceCompilesAllThatALoadNeeds) {
  ir::Program program = adding_prepared(1);
  program.setup[0].stores[0].value = ir::real(5);
  jobs_ = {job_of(program)};
  device_.scripts = {{"faulty", 1, Stage::compile}, {"favourite", 3}, {"fast", 1}};
  device_.is_present = false;
  tune();
  EXPECT_EQ(device_.compiles, 2);
  device_.is_present = true;
  EXPECT_THAT(run(load().front()), Each(6));
  EXPECT_EQ(device_.compiles, 2);
}

TEST_F(Planner, TimesLaterStepsOnWhatEarlierOnesMakeOfRandomInputs) {
  ir::Program program = doubling(2);
  program.steps[1].stores[0].value = -program.steps[1].stores[0].value;
  jobs_ = {job_of(program)};
  device_.scripts = {{"a"}, {"b"}};
  device_.observer = [](const plan::Arguments& arguments) {
    const auto* values = static_cast<const float*>(arguments.slots[0]);
    EXPECT_GT(std::set(values, values + kCount).size(), kCount / 2);
  };
  tune();
  EXPECT_EQ(device_.timings, 5);  // two for each step, and the first one's winner again
}

TEST_F(Planner, ReportsProgressAndStopsWhenCancelled) {
  device_.scripts = {{"a"}, {"b"}};
  for (const std::string cancelled : {"Compiling kernels", "Timing tactics"}) {
    settings_.progress = [&](const std::string& phase, int done, int) { return phase != cancelled || done == 0; };
    EXPECT_THAT([&] { tune(); }, ThrowsMessage<Error>(HasSubstr("cancelled")));
  }
  std::vector<std::string> reports;
  settings_.progress = [&](const std::string& phase, int done, int total) {
    reports.push_back(fmt::format("{} {}/{}", phase[0], done, total));
    return true;
  };
  tune();
  EXPECT_THAT(reports, testing::ElementsAre("C 0/2", "C 1/2", "C 2/2", "T 0/1", "T 1/1"));
}

TEST_F(Planner, PlansMemoryForTheLargestShapes) {
  jobs_ = {job_of(doubling(6, ir::symbol(0, {0, kCount})), {16})};
  const plan::Plan plan = load().front();
  EXPECT_EQ(plan.arena_bytes(), 2 * kBytes);
  for (const int64_t count : {0, 5, kCount}) EXPECT_THAT(run(plan, {count}), Each(64));
}

TEST_F(Planner, SymbolicGroupsShareAnAnswerOnlyAtTheSameBoundsAndTypicalSize) {
  const auto job = [](int64_t typical, int64_t most) {
    return job_of(doubling(1, ir::symbol(0, {1, most})), {typical});
  };
  jobs_ = {job(4, 8), job(4, 8), job(2, 8), job(4, 16)};
  tune();
  EXPECT_EQ(answers_.choices.entries().size(), 3);
}

TEST_F(Planner, ABufferLivesFromItsFirstWriterToItsLastReader) {
  ir::Program program = doubling(5);
  const int halves = add_buffer(program, {Kind::temporary, DType::f32, kCount});
  const auto half = [&](int first) {
    ir::Group group = sum(halves, 0, 0);
    group.domain = {kCount / 2};
    group.stores = {{2, ir::index(0, kCount / 2) + first, ir::real(100)}};
    return group;
  };
  program.steps.insert(program.steps.begin(), half(0));
  program.steps.back().slots[1].buffer = halves;
  program.steps.insert(program.steps.end() - 1, half(kCount / 2));
  jobs_ = {job_of(program)};
  EXPECT_THAT(run(load().front()), Each(116));
}

TEST_F(Planner, PlansShareWeightsAndFreeWhatOnlySetupReads) {
  jobs_ = {job_of(adding_prepared(2)), job_of(adding_prepared(2)), job_of(adding_prepared(3))};
  const std::vector<plan::Plan> plans = load();
  EXPECT_EQ(device_.uploaded_bytes, kBytes);
  EXPECT_EQ(device_.runs, 3);
  EXPECT_EQ(device_.held_bytes, 2 * kBytes);
  EXPECT_THAT(run(plans[0]), Each(13));
  EXPECT_THAT(run(plans[1]), Each(13));
  EXPECT_THAT(run(plans[2]), Each(25));
}

}  // namespace
}  // namespace stoker::test
