// bench_engine [TARGET]: measures engines through the public API. bench/zoo/measure.py drives it, and describes its
// requests and answers, which are lines of JSON.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>

#include "rig.h"

namespace bench {
namespace {

using Json = nlohmann::json;

constexpr double kWarmUpMilliseconds = 200;
constexpr double kPatienceMilliseconds = 1000;

struct Logger final : nvinfer1::ILogger {
  void log(Severity severity, const char* message) noexcept override {
    if (severity <= Severity::kWARNING) std::cerr << message << '\n';
  }
};

std::string read_file(const std::string& path) {
  std::string bytes(std::filesystem::file_size(path), '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

template <class Work>
double wall_milliseconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// The median time between events that follow each run: of 200 runs, or of fewer if they are long.
double steady_milliseconds(Rig& rig) {
  double warmed = 0;
  int runs = 0;
  for (; warmed < kWarmUpMilliseconds; ++runs) warmed += wall_milliseconds([&] { rig.enqueue(), rig.wait(); });
  std::vector<std::unique_ptr<stoker::IEvent>> ends(
      std::clamp(static_cast<int>(kPatienceMilliseconds / warmed * runs), 20, 200) + 1);
  for (auto& end : ends) end = owned(rig.device().createEvent());
  for (const auto& end : ends) {
    rig.enqueue();
    checked(rig.stream().record(*end));
  }
  rig.wait();
  std::vector<double> times;
  for (size_t run = 1; run < ends.size(); ++run) times.push_back(ends[run]->getMillisecondsSince(*ends[run - 1]));
  return median(times);
}

/// The median time of the call alone. The queue is kept short, as a full one would make the call wait.
double enqueue_microseconds(Rig& rig, bool new_addresses) {
  std::vector<double> times;
  for (int run = 1; run <= 40; ++run) {
    if (new_addresses) rig.bind(run);
    times.push_back(1e3 * wall_milliseconds([&] { rig.enqueue(); }));
    if (run % 8 == 0) rig.wait();
  }
  rig.bind(0);
  return median(times);
}

double mean_wall_milliseconds(Rig& rig, int runs) {
  const auto run_all = [&] {
    for (int run = 0; run < runs; ++run) rig.enqueue();
    rig.wait();
  };
  return wall_milliseconds(run_all) / runs;
}

Json time_runs(Rig& rig, int wall_runs) {
  Json times;
  times["first_ms"] = wall_milliseconds([&] { rig.renew_context(), rig.enqueue(), rig.wait(); });
  times["ms"] = steady_milliseconds(rig);
  if (wall_runs > 0) {
    times["wall_ms"] = mean_wall_milliseconds(rig, wall_runs);
    times["enqueue_us"] = enqueue_microseconds(rig, /*new_addresses=*/false);
    times["moving_enqueue_us"] = enqueue_microseconds(rig, /*new_addresses=*/true);
  }
  return times;
}

/// How many runs differ from the first in any bit. One context runs alone. Then two run at once, and the second of
/// them gets new addresses each time.
int count_differing_runs(nvinfer1::ICudaEngine& engine, const Tensors& inputs, const Tensors& first, int runs) {
  const auto count = [&](bool new_addresses) {
    Rig rig(engine, inputs);
    int differing = 0;
    for (int run = 0; run < runs; ++run) {
      if (new_addresses) rig.bind(run), rig.upload();
      rig.spoil_outputs();
      rig.enqueue();
      differing += rig.download() == first ? 0 : 1;
    }
    return differing;
  };
  const int alone = count(false);
  std::future<int> other = std::async(std::launch::async, count, true);
  const int beside = count(false);
  return alone + beside + other.get();
}

Json answer_run(nvinfer1::ICudaEngine& engine, const Json& run) {
  Tensors inputs;
  for (const auto& input : run.at("inputs").items())
    inputs[input.key()] = {input.value().at("shape"), read_file(input.value().at("file"))};
  Rig rig(engine, inputs);
  Json answer = run.at("timed") ? time_runs(rig, run.at("wall_runs")) : Json::object();
  rig.enqueue();
  const Tensors& outputs = rig.download();
  for (const auto& [name, output] : outputs) {
    const std::string file = run.at("outputs").get<std::string>() + std::to_string(answer["outputs"].size());
    std::ofstream(file, std::ios::binary) << output.bytes;
    answer["outputs"][name] = {{"shape", output.shape}, {"file", file}};
  }
  if (const int replays = run.at("replays"); replays > 0)
    answer["differing_runs"] = count_differing_runs(engine, inputs, outputs, replays);
  return answer;
}

Json answer_request(nvinfer1::IRuntime& runtime, const Json& request) {
  const std::string file = read_file(request.at("engine"));
  std::unique_ptr<nvinfer1::ICudaEngine> engine;
  Json answer;
  answer["load_ms"] =
      wall_milliseconds([&] { engine = owned(runtime.deserializeCudaEngine(file.data(), file.size())); });
  answer["activation_bytes"] = engine->getDeviceMemorySizeV2();
  answer["steps"] =
      Json::parse(
          checked(
              owned(engine->createEngineInspector())->getEngineInformation(nvinfer1::LayerInformationFormat::kJSON)))
          .at("Layers");
  answer["runs"] = Json::array();
  for (const Json& run : request.at("runs")) answer["runs"].push_back(answer_run(*engine, run));
  return answer;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  using namespace bench;
  Logger logger;
  // CUDA is started first, as that is no part of loading an engine.
  const auto builder = owned(nvinfer1::createInferBuilder(logger));
  const auto config = owned(builder->createBuilderConfig());
  const char* target = argc > 1 ? argv[1] : "";
  stoker::setTarget(*config, target);
  const auto device = owned(stoker::openDevice(*config));
  const auto runtime = owned(nvinfer1::createInferRuntime(logger));
  stoker::setTarget(*runtime, target);
  for (std::string line; std::getline(std::cin, line);)
    std::cout << answer_request(*runtime, Json::parse(line)) << '\n' << std::flush;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
