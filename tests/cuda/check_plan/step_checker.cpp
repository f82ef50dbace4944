#include "cuda/check_plan/step_checker.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <future>
#include <map>
#include <mutex>

#include "base/os.h"
#include "cpu/device.h"
#include "plan/describe.h"
#include "plan/sample_data.h"
#include "support/trial.h"

namespace stoker::test {
namespace {

struct Candidate {
  std::unique_ptr<plan::Tactic> tactic;
  std::exception_ptr compile_failure;
};

/// The steps that do the same work.
struct Work {
  ir::Group inlined;
  Candidate reference;
  plan::Device* reference_device = nullptr;
  std::vector<Candidate> candidates;  ///< Emptied once they are checked.
};

/// Runs a kernel alone, so that a fault or a hang, after which a GPU is of no more use, is blamed on the right one.
class Watched final : public plan::Kernel {
 public:
  Watched(const Kernel& kernel, plan::Device& device, std::string name, std::optional<int> hang_seconds)
      : kernel_(kernel), device_(device), name_(std::move(name)), hang_seconds_(hang_seconds) {}

  size_t workspace_bytes() const override { return kernel_.workspace_bytes(); }

  void run(const plan::Arguments& arguments) const override {
    static std::mutex alone;
    const std::lock_guard lock(alone);
    kernel_.run(arguments);
    if (!hang_seconds_) return;
    auto finished = std::async(std::launch::async, [&] { device_.synchronize(arguments.stream); });
    if (finished.wait_for(std::chrono::seconds(*hang_seconds_)) == std::future_status::timeout) stop("it hangs");
    try {
      finished.get();
    } catch (const Error& error) {
      stop(error.what());
    }
  }

 private:
  [[noreturn]] void stop(const char* cause) const {
    fmt::print("FATAL {}: {}\n", name_, cause);
    std::_Exit(2);
  }

  const Kernel& kernel_;
  plan::Device& device_;
  std::string name_;
  std::optional<int> hang_seconds_;
};

bool has_finite_result(const Trial& trial, const ir::Group& group) {
  return std::ranges::any_of(group.written_slots(), [&](int slot) {
    return std::ranges::any_of(trial.expected(slot), [](double value) { return std::isfinite(value); });
  });
}

class Checker {
 public:
  Checker(plan::Device& device, const plan::Job& job, const CheckOptions& options)
      : device_(device), program_(*job.program), symbols_(job.typical_symbols), options_(options) {
    request_.typical_symbols = symbols_;
    for (const ir::Buffer& buffer : program_.buffers) buffers_.push_back(initial_content(buffer));
  }

  int run() {
    const int setups = static_cast<int>(program_.setup.size());
    const int end = std::min<int>(options_.last_step, std::ssize(program_.steps) - 1) + 1;
    const auto group_at = [&](int step) -> const ir::Group& {
      return step < 0 ? program_.setup[setups + step] : program_.steps[step];
    };
    for (int step = -setups; step < end; ++step) enter(group_at(step), std::max(step, 0) >= options_.first_step);
    compile();
    for (int step = -setups; step < end; ++step) run_step(step, group_at(step));
    fmt::print("{} tactics checked, {} wrong\n", checked_, wrong_);
    return wrong_;
  }

 private:
  std::vector<std::byte> initial_content(const ir::Buffer& buffer) const {
    const int64_t count = ir::evaluate(buffer.count, symbols_);
    if (buffer.kind == ir::Buffer::Kind::input) return plan::sample_data(buffer.dtype, count);
    if (buffer.kind == ir::Buffer::Kind::constant) return {buffer.data.span().begin(), buffer.data.span().end()};
    return std::vector(count * size_of(buffer.dtype), std::byte{0xFF});
  }

  void enter(const ir::Group& group, bool checked) {
    Work& work = works_[ir::to_string(group)];
    if (!work.reference.tactic) {
      const bool generated = options_.generated_reference && !group.plain() && group.has_body();
      if (generated) work.inlined = ir::with_call_inlined(group);
      work.reference_device = generated ? &device_ : cpu_.get();
      work.reference.tactic =
          std::move(work.reference_device->tactics(generated ? work.inlined : group, request_).at(0));
    }
    if (!checked || !work.candidates.empty()) return;
    for (auto& tactic : device_.tactics(group, request_))
      if (!tactic->last_resort() && tactic->name().starts_with(options_.family) &&
          (options_.every_tactic || work.candidates.empty()))
        work.candidates.push_back({std::move(tactic)});
  }

  void compile() {
    std::vector<Candidate*> all;
    for (auto& [text, work] : works_) {
      all.push_back(&work.reference);
      for (Candidate& candidate : work.candidates) all.push_back(&candidate);
    }
    fmt::print("Compiling {} tactics of {} distinct steps\n", all.size() - works_.size(), works_.size());
    os::parallel_for(std::ssize(all), [&](int64_t k) {
      try {
        all[k]->tactic->compile(binaries_);
      } catch (...) {
        all[k]->compile_failure = std::current_exception();
      }
    });
  }

  SlotData result_of(const Candidate& candidate, plan::Device& device, const Trial& trial, const std::string& step) {
    if (candidate.compile_failure) std::rethrow_exception(candidate.compile_failure);
    const auto kernel = candidate.tactic->load(binaries_);
    const auto patience = &device == &device_ ? options_.hang_seconds : std::nullopt;
    return trial.run(device, Watched(*kernel, device, candidate.tactic->name() + " of " + step, patience));
  }

  void run_step(int number, const ir::Group& group) {
    Work& work = works_.at(ir::to_string(group));
    const std::string step = fmt::format("{} {} [{}] {}", number < 0 ? "setup" : fmt::format("step {}", number),
                                         plan::kind_of(group), plan::sizes_of(group, symbols_), plan::name_of(group));
    SlotData operands;
    for (const ir::Slot& slot : group.slots) operands.push_back(buffers_[slot.buffer]);
    Trial trial(group, symbols_, std::move(operands));
    trial.expect(result_of(work.reference, *work.reference_device, trial, step));
    if (std::max(number, 0) >= options_.first_step && !work.candidates.empty())
      check(std::exchange(work.candidates, {}), trial, step, group);
    for (const int slot : group.written_slots()) buffers_[group.slots[slot].buffer] = trial.expected()[slot];
  }

  void check(const std::vector<Candidate>& candidates, const Trial& trial, const std::string& step,
             const ir::Group& group) {
    std::vector<std::string> faults(candidates.size());
    std::atomic<int> declined = 0;
    const auto try_one = [&](int64_t k) {
      try {
        const auto verdict = trial.matches(result_of(candidates[k], device_, trial, step), options_.tolerance);
        const std::string message = verdict.message();
        if (!verdict) faults[k] = message.substr(0, message.find(ir::to_string(group)));
      } catch (const plan::Declined&) {
        ++declined;
      } catch (const std::exception& error) {
        faults[k] = std::string(error.what()) + "\n";
      }
    };
    os::parallel_for(std::ssize(candidates), try_one);

    const int tried = static_cast<int>(candidates.size()) - declined;
    const int wrong = static_cast<int>(candidates.size() - std::ranges::count(faults, ""));
    fmt::print("{:2} of {:2} right: {}\n", tried - wrong, tried, step);
    if (!has_finite_result(trial, group)) fmt::print("DOUBTFUL: nothing in the reference's result is finite\n");
    for (size_t k = 0; k < faults.size(); ++k)
      if (!faults[k].empty()) fmt::print("WRONG {}: {}", candidates[k].tactic->name(), faults[k]);
    if (wrong != 0) fmt::print("{}\n", ir::to_string(group));
    checked_ += tried;
    wrong_ += wrong;
  }

  plan::Device& device_;
  const std::shared_ptr<plan::Device> cpu_ = cpu::open_device();
  const ir::Program& program_;
  std::vector<int64_t> symbols_;
  const CheckOptions& options_;
  plan::TacticRequest request_ = options_.request;
  std::vector<std::vector<std::byte>> buffers_;
  std::map<std::string, Work> works_;
  plan::Binaries binaries_;
  int checked_ = 0;
  int wrong_ = 0;
};

}  // namespace

int check_steps(plan::Device& device, const plan::Job& job, const CheckOptions& options) {
  return Checker(device, job, options).run();
}

}  // namespace stoker::test
