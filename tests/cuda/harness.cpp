#include "cuda/harness.h"

#include <map>

#include "base/os.h"
#include "cuda/device.h"
#include "cuda/emulator/device.h"
#include "cuda/runtime/nvrtc.h"

namespace stoker::test {
namespace {

std::shared_ptr<plan::Device> open(const Machine& machine) {
  if (machine.emulated) return emulator::open_device(cuda::target_named(machine.target));
  if (machine.target.empty()) return cuda::open_device({}, {}, {});
  return cuda::open_device({}, cuda::target_named(machine.target), {});
}

}  // namespace

std::string Machine::name() const {
  return emulated ? "emulated_" + target : target.empty() ? "gpu" : "gpu_as_" + target;
}

std::vector<Machine> emulated_machines() { return {{true, "sm_75"}, {true, "sm_86"}, {true, "sm_90"}}; }
std::vector<Machine> gpu_machines() { return {{false, ""}, {false, "sm_75"}}; }

std::vector<Machine> all_machines() {
  std::vector<Machine> machines = emulated_machines();
  std::ranges::copy(gpu_machines(), std::back_inserter(machines));
  return machines;
}

void KernelTest::SetUp() {
  if (!GetParam().emulated && !cuda::machine_has_gpu()) GTEST_SKIP() << "there is no GPU";
  // Tests share a device, and with it the kernels and libraries that it has loaded. Libraries do not survive being
  // closed at exit, so neither is.
  static auto& devices = *new std::map<std::string, std::shared_ptr<plan::Device>>;
  std::shared_ptr<plan::Device>& shared = devices[GetParam().name()];
  if (!shared) shared = open(GetParam());
  device_ = shared;
}

void KernelTest::check(const ir::Group& group, const std::vector<int64_t>& symbols) {
  check(group, Trial(group, symbols), symbols);
}

void KernelTest::check(const ir::Group& group, const Trial& trial, const std::vector<int64_t>& symbols) {
  plan::TacticRequest asked = request;
  asked.typical_symbols = tuned_for.empty() ? symbols : tuned_for;
  plan::Tactics tactics = device_->tactics(group, asked);
  std::erase_if(tactics, [&](const auto& tactic) {
    return family.empty() ? tactic->last_resort() : !tactic->name().starts_with(family);
  });

  plan::Binaries binaries;
  std::vector<std::exception_ptr> failures(tactics.size());
  os::parallel_for(std::ssize(tactics), [&](int64_t k) {
    try {
      tactics[k]->compile(binaries);
    } catch (...) {
      failures[k] = std::current_exception();
    }
  });

  size_t declined = 0;
  for (size_t k = 0; k < tactics.size(); ++k) {
    SCOPED_TRACE("tactic " + tactics[k]->name());
    std::unique_ptr<plan::Kernel> kernel;
    try {
      if (failures[k]) std::rethrow_exception(failures[k]);
      kernel = tactics[k]->load(binaries);
      EXPECT_TRUE(trial.matches(trial.run(*device_, *kernel, /*backwards=*/k % 2 == 1), tolerance));
    } catch (const plan::Declined& refusal) {
      // An engine that was built for another GPU takes the first tactic that loads.
      EXPECT_FALSE(kernel) << "it declines only as it runs: " << refusal.what();
      ++declined;
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what() << "\n" << ir::to_string(group);
    }
  }
  EXPECT_LT(declined, tactics.size()) << "no tactic '" << family << "...' runs\n" << ir::to_string(group);
}

}  // namespace stoker::test
