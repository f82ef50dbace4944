// The stoker command: builds or loads an engine, runs it, and reports.
#include <NvInferPlugin.h>
#include <fmt/ranges.h>
#include <stoker.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <memory>
#include <span>
#include <sstream>

#include "building/build.h"
#include "flags/options.h"
#include "flags/verbs.h"
#include "inspecting/inspect.h"
#include "inspecting/table.h"
#include "page/page.h"
#include "running/report.h"
#include "running/timing.h"
#include "support/console.h"
#include "support/files.h"

namespace command {
namespace {

using nvinfer1::ICudaEngine;

double mebibytes(size_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

/// From the file that was just built, or else from --loadEngine. Neither is copied, as it may hold gigabytes.
std::unique_ptr<ICudaEngine> load(const nvinfer1::IHostMemory* built, const Options& options, Console& console) {
  const Stopwatch clock;
  const auto runtime = owned(nvinfer1::createInferRuntime(console));
  stoker::setDevice(*runtime, options.device.c_str());
  // A target alone gives an engine that can only be inspected. To run it, the GPU that is there must load it.
  if (options.skip_inference || !options.device.empty()) stoker::setTarget(*runtime, options.target.c_str());
  stoker::setRecompilation(*runtime, !options.no_recompile);
  auto engine = owned(built != nullptr ? stoker::load(*runtime, *built)
                                       : stoker::loadFile(*runtime, options.load_engine.c_str()));
  console.info("Engine deserialized in {:g} sec.", clock.seconds());
  return engine;
}

/// Null if the engine only had to be built.
std::unique_ptr<ICudaEngine> build_and_load(const Options& options, const Inputs& inputs, Console& console) {
  const Stopwatch clock;
  const auto file = build_engine(options, inputs, console);
  console.info("Engine built in {:g} sec.", clock.seconds());
  console.info("Created engine with size: {:g} MiB", mebibytes(file->size()));
  if (!options.save_engine.empty()) checked(stoker::save(*file, options.save_engine.c_str()));
  const bool is_inspected = options.report.dump_layer_info || !options.report.layer_info_json.empty();
  return options.skip_inference && !is_inspected ? nullptr : load(file.get(), options, console);
}

void refit(ICudaEngine& engine, const std::string& model, Console& console) {
  const Stopwatch clock;
  const auto refitter = owned(nvinfer1::createInferRefitter(engine, console));
  checked(owned(nvonnxparser::createParserRefitter(*refitter, console))->refitFromFile(model.c_str()));
  checked(refitter->refitCudaEngine());
  console.info("Engine refitted in {:g} sec.", clock.seconds());
}

std::unique_ptr<ICudaEngine> read_and_load(const Options& options, Console& console) {
  auto engine = load(nullptr, options, console);
  console.info("Loaded engine size: {:g} MiB", mebibytes(std::filesystem::file_size(options.load_engine)));
  for (int index = 0; const char* key = stoker::getMetadataKey(*engine, index); ++index)
    console.info("Metadata {}: {}", key, abridged(stoker::getMetadata(*engine, key)));
  if (!options.refit_from.empty()) refit(*engine, options.refit_from, console);
  if (!options.save_engine.empty()) checked(stoker::save(*owned(engine->serialize()), options.save_engine.c_str()));
  return engine;
}

void load_plugins(const std::vector<std::string>& libraries, Console& console) {
  checked(initLibNvInferPlugins(static_cast<nvinfer1::ILogger*>(&console), ""));
  for (const std::string& library : libraries) {
    // What Stoker has of TensorRT's own plugins is built in.
    if (!std::filesystem::path(library).filename().string().starts_with("libnvinfer_plugin.so"))
      checked(getPluginRegistry()->loadLibrary(library.c_str()));
  }
}

void run(const Options& options, Console& console) {
  console.set_verbose(options.verbose);
  for (const std::string& note : options.notes) console.info("{}", note);
  if (!options.plugins.empty()) load_plugins(options.plugins, console);
  if (options.verify) return verify(options, console);
  if (!options.unused_flags.empty())
    console.warn("Nothing is built or run that these would affect: {}", fmt::join(options.unused_flags, " "));
  Inputs inputs(options);
  const auto engine = options.onnx.empty() ? read_and_load(options, console) : build_and_load(options, inputs, console);
  const ReportOptions& report = options.report;
  if (engine) report_layers(*engine, report, console);
  if (options.skip_inference) return;

  std::deque<Session> sessions;
  while (std::ssize(sessions) < options.timing.streams)
    sessions.emplace_back(*engine, inputs, buffer_sets(options.timing));
  Session& session = sessions.front();
  session.describe(console);
  const std::vector<RunTimes> runs = time_runs(sessions, options.timing);
  report_times(runs, report, console);
  if (session.device().isGpu()) warn_of_bottlenecks(runs, options.timing, console);
  report_outputs(session.outputs(), report, console);
  if (report.dump_profile || !report.profile_json.empty()) report_profile(profile_steps(session), report, console);
  if (!report.page.empty())
    write_file(report.page, report_page(session, options.onnx + options.load_engine, median_compute_ms(runs)));
}

/// The exit status of a verb that builds nothing, if the words begin with one.
std::optional<int> answer_query(std::span<char*> words, Console& console) {
  const std::string_view verb = words.size() > 1 ? words[1] : "";
  const auto* known = std::ranges::find(kVerbs, verb, &Verb::name);
  if (known == kVerbs.end() || !known->is_query) return std::nullopt;
  constexpr std::string_view kPlugins = "--plugins=";
  const bool takes_file = verb == "check" || verb == "inspect";
  const bool takes_json = verb == "inspect" || verb == "doctor";
  const std::string usage = fmt::format("usage: stoker {}{}{}", verb, takes_file ? " FILE [--plugins=LIBRARY]" : "",
                                        takes_json ? " [--json]" : "");
  const char* file = nullptr;
  bool as_json = false;
  for (const std::string_view word : words.subspan(2)) {
    if (word == "--help" || word == "-h") {
      std::puts(usage.c_str());
      return EXIT_SUCCESS;
    }
    if (takes_json && word == "--json")
      as_json = true;
    else if (takes_file && word.starts_with(kPlugins))
      load_plugins({std::string(word.substr(kPlugins.size()))}, console);
    else if (takes_file && file == nullptr && !word.starts_with("--"))
      file = word.data();
    else
      fail("'{}' was not expected; {}", word, usage);
  }
  if (takes_file && file == nullptr) fail("give one file; {}", usage);

  if (verb == "doctor") return doctor(as_json, console) ? EXIT_SUCCESS : EXIT_FAILURE;
  if (verb == "inspect") {
    inspect(file, as_json, console);
  } else if (verb == "check") {
    checked(stoker::checkModel(file, console));
    console.info("Nothing stands in the way of a build.");
  } else {
    for (int index = 0; stoker::getOperatorName(index) != nullptr; ++index) std::puts(stoker::getOperatorName(index));
  }
  return EXIT_SUCCESS;
}

void print_banner(const char* state, std::span<char*> words) {
  std::printf("&&&& %s Stoker.stoker [Stoker v%s] #", state, STOKER_VERSION);
  for (const char* word : words) std::printf(" %s", word);
  std::puts("");
  std::fflush(stdout);
}

int obey(std::span<char*> words) {
  Console console;
  try {
    if (const std::optional<int> status = answer_query(words, console)) return *status;
    const std::optional<Options> options = parse_options(static_cast<int>(words.size()), words.data());
    if (!options) return EXIT_SUCCESS;
    print_banner("RUNNING", words);
    run(*options, console);
    print_banner("PASSED", words);
    return EXIT_SUCCESS;
  } catch (const AlreadyReported&) {
    // One message is enough.
  } catch (const std::bad_alloc&) {
    console.log(Console::Severity::kERROR, "the host is out of memory");
  } catch (const std::exception& failure) {
    console.log(Console::Severity::kERROR, failure.what());
  }
  print_banner("FAILED", words);
  return EXIT_FAILURE;
}

/// `stoker batch`: each line of the standard input holds the words of one command.
int obey_each_line(const char* program) {
  bool all_passed = true;
  for (std::string line; std::getline(std::cin, line);) {
    std::vector<std::string> texts{program};
    std::istringstream rest(line);
    for (std::string text; rest >> std::quoted(text);) texts.push_back(text);
    std::vector<char*> words;
    for (std::string& text : texts) words.push_back(text.data());
    if (words.size() > 1) all_passed &= obey(words) == EXIT_SUCCESS;
  }
  return all_passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace command

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "batch") return command::obey_each_line(argv[0]);
  return command::obey(std::span(argv, argc));
}
