// Builds and runs engines for any target with no GPU. Each line of input is a request in JSON, and gets a line in
// reply; machines.py writes the one and reads the other. Tensors travel as files of raw elements.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <iostream>

#include "base/files.h"
#include "base/os.h"
#include "cpu/device.h"
#include "cuda/device.h"
#include "cuda/emulator/device.h"
#include "engine/blueprint.h"
#include "engine/context.h"
#include "fuzz/runner/stand_in.h"
#include "onnx/reader.h"

namespace stoker::test {
namespace {

using nlohmann::json;

network::BuildOptions options_of(const json& request) {
  network::BuildOptions options{.fp16 = request.at("fp16"),
                                .tf32 = false,
                                .optimization_level = 0,
                                .profiles = {{}},
                                .optimise = request.at("optimise")};
  for (const auto& [name, range] : request.at("profile").items())
    options.profiles[0][name] = {range.at("min"), range.at("opt"), range.at("max")};
  return options;
}

std::shared_ptr<plan::Device> device_for(const json& request) {
  const std::string name = request.at("target");
  ir::Target target = name == "cpu" ? ir::Target{} : cuda::target_named(name);
  // On a tiny GPU, small graphs get the schedules of large ones.
  if (target.is_gpu() && request.at("seed").get<uint64_t>() % 3 == 1) target.multiprocessors = 2;
  return open_stand_in(target, request.at("emulated") ? emulator::open_device(target) : cpu::open_device(),
                       request.at("seed"));
}

/// Reads each input from the file `stem`.<port>, and writes each output likewise. Returns the outputs' types and
/// shapes.
json run(const engine::Engine& engine, engine::Context& context, const std::string& stem, const json& shapes) {
  const std::span ports = engine.ports();
  const int inputs = static_cast<int>(shapes.size());
  const auto file = [&](int port) { return fmt::format("{}.{}", stem, port); };
  const auto bytes = [&](int port) { return element_count(context.shape(port)) * size_of(ports[port].dtype); };
  for (int port = 0; port < inputs; ++port) context.set_input_shape(port, shapes[port]);
  std::vector<plan::Memory> memory(ports.size());
  for (int port = 0; port < ports.size(); ++port) {
    const auto allocate = [&, port](const Extents&, size_t size) {
      return (memory[port] = engine.device().allocate(size)).get();
    };
    if (std::ranges::count(ports[port].shape, -1) != 0 && port >= inputs)
      context.set_allocator(port, allocate);
    else
      context.set_address(port, allocate({}, bytes(port)));
    if (port < inputs) engine.device().upload(memory[port].get(), os::map_file(file(port)).data(), bytes(port));
  }
  context.enqueue(nullptr);
  json outputs = json::array();
  for (int port = inputs; port < ports.size(); ++port) {
    os::replace_file(file(port), std::span(static_cast<const std::byte*>(memory[port].get()), bytes(port)));
    outputs.push_back({{"file", file(port)}, {"type", info(ports[port].dtype).name}, {"shape", context.shape(port)}});
  }
  return outputs;
}

json serve(const json& request) {
  const network::Network network = onnx::read_file(request.at("model"));
  const network::BuildOptions options = options_of(request);
  const engine::Placement placement{.opened = device_for(request)};
  if (request.at("show"))
    for (const plan::Job& job : engine::make_blueprint(network, options, placement.opened->target(), {}).jobs)
      fmt::print(stderr, "{}\n", ir::to_string(*job.program));

  // A tactic that does not compile is dropped with only a message, which would hide the fault.
  const Log log([](Severity severity, const std::string& message) {
    STOKER_CHECK(severity != Severity::info || !message.starts_with("Dropped"), "{}", message);
  });
  const auto engine = engine::Engine::load(engine::build(network, options, placement, log), placement, log);
  engine::Context context(engine);
  json runs = json::array();
  for (const json& each : request.at("runs")) runs.push_back(run(*engine, context, each.at("stem"), each.at("shapes")));
  return {{"runs", runs}};
}

}  // namespace
}  // namespace stoker::test

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    try {
      std::cout << stoker::test::serve(nlohmann::json::parse(line)) << '\n';
    } catch (const std::exception& error) {
      std::cout << nlohmann::json{{"error", error.what()}} << '\n';
    }
  }
}
