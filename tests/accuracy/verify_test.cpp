// Verification on a device that miscompiles one fusion.
#include "accuracy/verify/verify.h"

#include <cmath>
#include <deque>

#include "cpu/device.h"
#include "engine/networks.h"

namespace stoker::accuracy {
namespace {

class Miscompiling final : public plan::Device {
 public:
  using Fault = std::function<bool(const ir::Group&)>;

  explicit Miscompiling(Fault strikes) : strikes_(std::move(strikes)) {}

  plan::Tactics tactics(const ir::Group& group, const plan::TacticRequest& request) const override {
    if (!strikes_(group)) return cpu_->tactics(group, request);
    ir::Group& wrong = wrong_.emplace_back(group);
    wrong.stores.back().value = wrong.stores.back().value * ir::real(1.5);
    return cpu_->tactics(wrong, request);
  }

  const ir::Target& target() const override { return cpu_->target(); }
  std::string description() const override { return "a faulty CPU"; }
  plan::Memory allocate(size_t bytes) override { return cpu_->allocate(bytes); }
  void upload(void* to, const void* from, size_t bytes) override { cpu_->upload(to, from, bytes); }
  void download(void* to, const void* from, size_t bytes) override { cpu_->download(to, from, bytes); }
  void synchronize(plan::Stream stream) override { cpu_->synchronize(stream); }
  void execute(const Work& work) override { cpu_->execute(work); }
  double time(const Work& work) override { return cpu_->time(work); }

 private:
  std::shared_ptr<plan::Device> cpu_ = cpu::open_device();
  Fault strikes_;
  mutable std::deque<ir::Group> wrong_;
};

bool fuses_second_with_tanh(const ir::Group& group) {
  return group.as<ir::Product>() && group.origins.front() == "second" && std::ranges::count(group.origins, "tanh") != 0;
}

class FaultyFusion : public testing::TestWithParam<bool> {
 protected:
  FaultyFusion() {
    for (size_t k = 0; k < elements_.size(); ++k) elements_[k] = std::sin(static_cast<float>(k * k)) / 3;
    const auto w = maker_.weights("w", DType::f32, {16, 16}, elements_);
    const auto first =
        maker_.node("relu", "Relu", {maker_.node("first", "MatMul", {maker_.input("x", {{16}, {16}}), w})});
    const auto second = maker_.node("tanh", "Tanh", {maker_.node("second", "MatMul", {first, w})});
    maker_.network.outputs = {maker_.node("third", "MatMul", {second, w})};
  }

  Verdict verdict_on(Miscompiling::Fault fault) const {
    return verify(maker_.network, {.fp16 = GetParam(), .optimization_level = 0},
                  {.inputs = {{DType::f32, {16, 16}, Bytes::adopt(elements_)}},
                   .device = std::make_shared<Miscompiling>(std::move(fault)),
                   .reference_device = cpu::open_device()},
                  {});
  }

  std::vector<std::string> culprits_of(const Verdict& verdict) const {
    std::vector<std::string> names;
    for (const Record& culprit : verdict.blame.culprits) names.push_back(maker_.network.nodes[culprit.node].name);
    return names;
  }

 private:
  test::NetworkMaker maker_;
  std::vector<float> elements_ = std::vector<float>(256);
};

TEST_P(FaultyFusion, IsToldFromPrecisionAndTraced) {
  EXPECT_EQ(verdict_on([](const ir::Group&) { return false; }).cause, Cause::none);
  const Verdict verdict = verdict_on(fuses_second_with_tanh);
  EXPECT_EQ(verdict.cause, Cause::fusion);
  EXPECT_THAT(culprits_of(verdict), testing::ElementsAre("tanh"));
  EXPECT_EQ(verdict.blame.inheritors, 1);
}

TEST_P(FaultyFusion, IsFoundThoughProbesHideIt) {
  const Verdict verdict =
      verdict_on([](const ir::Group& group) { return fuses_second_with_tanh(group) && group.stores.size() == 1; });
  EXPECT_EQ(verdict.cause, Cause::fusion);
  EXPECT_THAT(culprits_of(verdict), testing::ElementsAre("second"));
}

INSTANTIATE_TEST_SUITE_P(InFp32AndFp16, FaultyFusion, testing::Bool());

}  // namespace
}  // namespace stoker::accuracy
