// A device whose tactics compute on the CPU, and are as fast, greedy or faulty as a test says.
#pragma once

#include <algorithm>
#include <atomic>
#include <string>
#include <vector>

#include "base/error.h"
#include "cpu/device.h"
#include "cpu/tactics.h"

namespace stoker::test {

struct Script {
  enum class Stage { none, compile, load, run };

  std::string name;
  double milliseconds = 1;
  Stage fails_in = Stage::none;
  size_t workspace_bytes = 0;
  bool last_resort = false;
  double milliseconds_in_plan = 1;
  int64_t best_size =
      0;  ///< If not 0, the further the first symbol is from it, the slower it is and the later offered.

  int64_t misfit(std::span<const int64_t> symbols) const { return best_size ? std::abs(symbols[0] - best_size) : 0; }
};

class ScriptedDevice : public plan::Device {
 public:
  std::vector<Script> scripts{{"only"}};
  size_t most_offers = SIZE_MAX;
  bool is_present = true;
  bool is_amendable = true;

  // What it has been asked to do.
  std::atomic<int> compiles = 0;
  int timings = 0;
  int runs = 0;
  size_t uploaded_bytes = 0;
  size_t held_bytes = 0;
  size_t largest_allocation = 0;
  const Script* latest = nullptr;  ///< Of the kernel that is running.
  /// Sees the slots of every run.
  std::function<void(const plan::Arguments&)> observer;

  const ir::Target& target() const override { return target_; }
  std::string description() const override { return "a scripted device"; }
  bool present() const override { return is_present; }

  plan::Tactics tactics(const ir::Group& group, const plan::TacticRequest& request) const override {
    std::vector<Script> offered = scripts;
    std::ranges::stable_sort(offered, {}, [&](const Script& script) { return script.misfit(request.typical_symbols); });
    offered.resize(std::min(offered.size(), most_offers));
    plan::Tactics tactics;
    for (const Script& script : offered) tactics.push_back(std::make_unique<Tactic>(*self_, script, group));
    return tactics;
  }

  plan::Memory allocate(size_t bytes) override {
    STOKER_CHECK(is_present, "an absent device has no memory");
    held_bytes += bytes;
    largest_allocation = std::max(largest_allocation, bytes);
    const plan::Memory memory = host_->allocate(bytes);
    return {memory.get(), [this, memory, bytes](void*) { held_bytes -= bytes; }};
  }
  void upload(void* to, const void* from, size_t bytes) override {
    uploaded_bytes += bytes;
    host_->upload(to, from, bytes);
  }
  void download(void* to, const void* from, size_t bytes) override { host_->download(to, from, bytes); }
  void synchronize(plan::Stream /*stream*/) override {}
  void execute(const Work& work) override { work(nullptr); }
  double time(const Work& work) override {
    ++timings;
    work(nullptr);
    return last_milliseconds_;
  }

 private:
  struct Kernel : plan::Kernel {
    ScriptedDevice& device;
    Script script;
    std::unique_ptr<plan::Kernel> interpreted;

    Kernel(ScriptedDevice& device, Script script, const ir::Group& group)
        : device(device), script(std::move(script)), interpreted(cpu::load_interpreted(group)) {}
    size_t workspace_bytes() const override { return script.workspace_bytes; }
    bool amendable() const override { return device.is_amendable; }
    void run(const plan::Arguments& arguments) const override {
      STOKER_CHECK(script.fails_in != Script::Stage::run, "it cannot run");
      ++device.runs;
      device.latest = &script;
      device.last_milliseconds_ = script.milliseconds + static_cast<double>(script.misfit(arguments.symbols));
      if (device.observer) device.observer(arguments);
      std::fill_n(static_cast<char*>(arguments.workspace), script.workspace_bytes, -1);
      interpreted->run(arguments);
    }
  };

  struct Tactic : plan::Tactic {
    ScriptedDevice& device;
    Script script;
    const ir::Group& group;

    Tactic(ScriptedDevice& device, Script script, const ir::Group& group)
        : device(device), script(std::move(script)), group(group) {}
    std::string name() const override { return script.name; }
    bool last_resort() const override { return script.last_resort; }
    void compile(plan::Binaries& binaries) override {
      STOKER_CHECK(script.fails_in != Script::Stage::compile, "it cannot compile");
      const Hash key = hash_of(script.name + ir::to_string(group));
      if (binaries.find(key)) return;
      ++device.compiles;
      binaries.insert(key, Bytes::adopt(script.name));
    }
    std::unique_ptr<plan::Kernel> load(plan::Binaries& /*binaries*/) override {
      STOKER_CHECK(script.fails_in != Script::Stage::load, "it cannot load");
      return std::make_unique<Kernel>(device, script, group);
    }
  };

  ScriptedDevice* self_ = this;  ///< `tactics` is const, but its tactics keep count.
  ir::Target target_{90, 1, 0};
  std::shared_ptr<plan::Device> host_ = cpu::open_device();
  double last_milliseconds_ = 0;
};

}  // namespace stoker::test
