// Runs a test once for each instruction set.
#pragma once

#include <cstdlib>

#include "cpu/device.h"
#include "cpu/isa.h"
#include "support/groups.h"
#include "support/trial.h"

namespace stoker::test {

class EachIsa : public testing::TestWithParam<cpu::Isa> {
 protected:
  void SetUp() override {
    setenv("STOKER_CPU_ISA", cpu::name(GetParam()), 1);
    if (cpu::usable_isa() != GetParam()) GTEST_SKIP() << "this CPU lacks " << cpu::name(GetParam());
  }
  void TearDown() override { unsetenv("STOKER_CPU_ISA"); }

  /// Holds the Group's favourite tactic, which has this name, against the interpreter at each size.
  static void expect_right(const ir::Group& group, const std::string& tactic,
                           const std::vector<std::vector<int64_t>>& sizes = {{}}) {
    const auto device = cpu::open_device();
    const plan::Tactics tactics = device->tactics(group, {.winograd = tactic == "winograd"});
    ASSERT_EQ(tactics.front()->name(), tactic);
    for (const auto& symbols : sizes) EXPECT_TRUE(Trial(group, symbols).check(*device, *tactics.front()));
  }
};

#define STOKER_FOR_EACH_ISA(suite)                                                                            \
  INSTANTIATE_TEST_SUITE_P(Cpu, suite, testing::Values(cpu::Isa::baseline, cpu::Isa::avx2, cpu::Isa::avx512), \
                           [](const auto& test) { return cpu::name(test.param); })

}  // namespace stoker::test
