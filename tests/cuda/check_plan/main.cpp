// Checks a model's GPU kernels step by step, on the emulator or on a GPU. docs/gpu.md shows how.
#include <CLI/CLI.hpp>

#include <cstdio>

#include "base/error.h"
#include "cuda/check_plan/step_checker.h"
#include "cuda/device.h"
#include "cuda/emulator/device.h"
#include "engine/blueprint.h"
#include "onnx/reader.h"

namespace stoker::test {
namespace {

struct Command {
  std::string model;
  std::string target;
  bool gpu = false;
  bool cpu_reference = false;
  bool symbolic = false;
  int64_t batch = 1;
  int64_t length = 128;
  network::BuildOptions build;
  CheckOptions check;
};

void declare_flags(CLI::App& app, Command& command) {
  app.add_option("model", command.model, "An ONNX file")->required();
  app.add_flag("--gpu", command.gpu, "Run every tactic on the GPU, not each step's favourite on the emulator");
  app.add_option("--target", command.target, "The architecture; by default the GPU's, or sm_90 on the emulator");
  app.add_flag("--fp16", command.build.fp16);
  app.add_flag("--bf16", command.build.bf16);
  app.add_flag("!--noTF32", command.build.tf32);
  app.add_option("--effort", command.build.optimization_level, "The builder's optimisation level");
  app.add_option("--batch", command.batch, "The extent of a dynamic first axis");
  app.add_option("--length", command.length, "The extent of any other dynamic axis");
  app.add_flag("--symbolic", command.symbolic, "Check the plan that serves dynamic extents up to twice those");
  app.add_flag("--all", command.check.every_tactic, "Run every tactic on the emulator too");
  app.add_option("--family", command.check.family, "Only tactics whose names start with this");
  app.add_option("--from", command.check.first_step, "The first step to check");
  app.add_option("--to", command.check.last_step, "The last step to check");
  app.add_flag("--cpuReference", command.cpu_reference, "On a GPU, hold even products and attention against the CPU");
  app.add_option("--tolerance", command.check.tolerance, "By default it suits each step's types");
}

network::Profile profile_for(const network::Network& network, const Command& command) {
  network::Profile profile;
  for (const network::TensorId input : network.inputs) {
    network::ShapeRange& range = profile[network.tensors[input].name];
    for (const network::Dimension& dimension : *network.tensors[input].shape) {
      const bool dynamic = dimension.extent < 0;
      const int64_t extent = !dynamic ? dimension.extent : range.opt.empty() ? command.batch : command.length;
      range.opt.push_back(extent);
      range.min.push_back(dynamic && command.symbolic ? 1 : extent);
      range.max.push_back(dynamic && command.symbolic ? 2 * extent : extent);
    }
  }
  return profile;
}

std::shared_ptr<plan::Device> open_device(const Command& command) {
  const auto target = command.target.empty() ? std::nullopt : std::optional(cuda::target_named(command.target));
  if (command.gpu) return cuda::open_device({}, target, {});
  return emulator::open_device(target.value_or(cuda::target_named("sm_90")));
}

int run(Command command) {
  const auto device = open_device(command);
  fmt::print("Checking {} on {}\n", command.model, device->description());
  const network::Network network = onnx::read_file(command.model);
  command.build.profiles = {profile_for(network, command)};
  const engine::Blueprint blueprint = engine::make_blueprint(network, command.build, device->target(), {});
  command.check.request = engine::plan_settings(command.build, {}).request;
  if (command.gpu) {
    command.check.every_tactic = true;
    command.check.generated_reference = !command.cpu_reference;
    command.check.hang_seconds = 5;
  }
  const engine::Blueprint::Version& version = blueprint.profiles[0].general;
  bool all_right = true;
  for (const plan::Job& job : std::span(blueprint.jobs).subspan(version.first_job, version.job_count())) {
    if (job.rehearsed)
      all_right = check_steps(*device, job, command.check) == 0 && all_right;
    else
      fmt::print("Skipped a segment whose sizes cannot be guessed\n");
  }
  return all_right ? 0 : 1;
}

}  // namespace
}  // namespace stoker::test

int main(int argc, char** argv) try {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  CLI::App app("Checks a model's GPU kernels step by step");
  stoker::test::Command command;
  stoker::test::declare_flags(app, command);
  CLI11_PARSE(app, argc, argv);
  return stoker::test::run(std::move(command));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
