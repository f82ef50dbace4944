// One suite for every machine that kernels run on: the emulator as several GPUs, and the real GPU if there is one.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "plan/device.h"
#include "support/groups.h"
#include "support/nvrtc.h"
#include "support/trial.h"

namespace stoker::test {

struct Machine {
  bool emulated = true;
  std::string target;  ///< If empty, the GPU's own.

  /// "emulated_sm_90", "gpu" or "gpu_as_sm_75".
  std::string name() const;
  friend void PrintTo(const Machine& machine, std::ostream* out) { *out << machine.name(); }
};

std::vector<Machine> emulated_machines();
std::vector<Machine> gpu_machines();
std::vector<Machine> all_machines();

/// Skipped on a GPU that is not there.
class KernelTest : public testing::TestWithParam<Machine> {
 protected:
  void SetUp() override;

  plan::Device& device() const { return *device_; }
  const ir::Target& target() const { return device_->target(); }

  /// Expects the CPU's result from each tactic that is offered and whose name starts with `family`, and that there is
  /// one. A last resort is tried only if a family is named.
  void check(const ir::Group& group, const std::vector<int64_t>& symbols = {});
  /// The same, on the trial's data.
  void check(const ir::Group& group, const Trial& trial, const std::vector<int64_t>& symbols = {});

  std::string family;
  plan::TacticRequest request;
  std::vector<int64_t> tuned_for;   ///< If not empty, the symbols that tactics are chosen for.
  std::optional<double> tolerance;  ///< See Trial::matches.

 private:
  std::shared_ptr<plan::Device> device_;
};

}  // namespace stoker::test

/// Runs a suite that derives from KernelTest on these machines.
#define STOKER_RUN_ON(Suite, machines)                           \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(machines), \
                           [](const auto& instance) { return instance.param.name(); })
