#include "options.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <set>
#include <span>

#include "flags.h"

namespace command {
namespace {

using nvinfer1::TacticSource;

constexpr const char* kBuilding = "Building";
constexpr const char* kRunning = "Running";

template <class Value, class Parse>
CLI::Option* add_per_input(CLI::App& app, const std::string& flag, PerInput<Value>& given, Parse parse,
                           const std::string& help) {
  given.flag = flag;
  return add_parsed(app, flag, help, [&given, parse](const std::string& text) {
    for (const auto& [name, value] : parse_pairs(text)) given.values[name] = parse(value);
  });
}

void add_shapes(CLI::App& app, const std::string& flag, PerInput<Shape>& shapes, const std::string& help) {
  add_per_input(app, flag, shapes, parse_shape, help)->type_name("NAME:1x3x8,...");
}

void read_pool_sizes(const std::string& text, BuildOptions& build) {
  for (const auto& [pool, size] : parse_pairs(text)) {
    if (pool != "workspace") fail("the only pool is workspace, not '{}'", pool);
    build.workspace_bytes = parse_size(size);
  }
}

void read_tactic_sources(const std::string& text, BuildOptions& build) {
  static const std::map<std::string, TacticSource> kSources{
      {"CUBLAS", TacticSource::kCUBLAS},
      {"CUBLAS_LT", TacticSource::kCUBLAS_LT},
      {"CUDNN", TacticSource::kCUDNN},
      {"EDGE_MASK_CONVOLUTIONS", TacticSource::kEDGE_MASK_CONVOLUTIONS},
      {"JIT_CONVOLUTIONS", TacticSource::kJIT_CONVOLUTIONS},
  };
  for (const std::string_view change : split(text, ',')) {
    const bool enable = change.starts_with('+');
    if (!enable && !change.starts_with('-')) fail("expected +SOURCE or -SOURCE, found '{}'", change);
    std::string name(change.substr(1));
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::toupper(letter); });
    if (name == "HOPPER")
      build.hopper_tactics = enable;
    else if (const auto found = kSources.find(name); found != kSources.end())
      (enable ? build.sources_added : build.sources_removed) |= 1U << static_cast<int>(found->second);
    else
      fail("expected CUBLAS_LT, CUDNN or HOPPER, found '{}'", name);
  }
}

void add_general_flags(CLI::App& app, Options& options) {
  auto* onnx = app.add_option("--onnx", options.onnx, "Build an engine from this model")->type_name("FILE");
  app.add_option("--loadEngine", options.load_engine, "Load this engine")->type_name("FILE")->excludes(onnx);
  add_output_file(app, "--saveEngine", options.save_engine, "Save the engine");
  app.add_option("--device", options.device, "A GPU's number, or cpu (default: STOKER_DEVICE, or GPU 0)");
  app.add_option("--target", options.target, "Make code for this kind of GPU, such as sm_86, even if none is there");
  add_shapes(app, "--shapes", options.shapes, "The shapes to run, and by default to build for");
  add_per_input(app, "--loadInputs", options.input_files, std::identity(), "Inputs from .npy files or raw bytes")
      ->type_name("NAME:FILE,...");
  app.add_flag("--skipInference", options.skip_inference, "Do not run the engine");
  app.add_flag("--dumpLayerInfo", options.report.dump_layer_info, "Print the engine's steps and their tactics");
  add_output_file(app, "--exportLayerInfo", options.report.layer_info_json, "Write the engine's steps as JSON");
  app.add_flag("--verbose", options.verbose, "Log every decision");
}

void add_build_flags(CLI::App& app, BuildOptions& build) {
  app.option_defaults()->group(kBuilding);
  add_shapes(app, "--minShapes", build.min_shapes, "The least shapes that the engine accepts");
  add_shapes(app, "--optShapes", build.opt_shapes, "The shapes that it is tuned for");
  add_shapes(app, "--maxShapes", build.max_shapes, "The greatest shapes that it accepts");
  add_precision_flags(app, build.precision);
  app.add_flag("--noTF32", build.no_tf32, "Keep FP32 products in full precision");
  app.add_flag("--noOptimize", build.no_optimize, "Neither rewrite nor fuse the graph");
  app.add_option("--builderOptimizationLevel", build.level, "0 times no tactics, 5 the most (default: 3)")
      ->check(between(0, 5));
  add_parsed(app, "--memPoolSize", "Cap a tactic's scratch memory, in MiB or with K, M or G",
             [&](const std::string& text) { read_pool_sizes(text, build); })
      ->type_name("workspace:SIZE");
  add_parsed(app, "--tacticSources", "Add (+) or remove (-) CUBLAS_LT, CUDNN or HOPPER", [&](const std::string& text) {
    read_tactic_sources(text, build);
  })->type_name("-SOURCE,...");
}

void add_run_flags(CLI::App& app, TimingOptions& timing, ReportOptions& report) {
  const CLI::Validator not_negative = between(0, 1e9);
  app.option_defaults()->group(kRunning);
  app.add_option("--iterations", timing.iterations, "Time at least this many runs (default: 10)")->check(not_negative);
  app.add_option("--warmUp", timing.warm_up_ms, "Milliseconds of untimed runs (default: 200)")->check(not_negative);
  app.add_option("--duration", timing.duration_s, "Time at least this many seconds (default: 3)")->check(not_negative);
  app.add_flag("--noDataTransfers", timing.no_data_transfers, "Copy only before and after the timing");
  app.add_flag("--useCudaGraph,!--noCudaGraph", timing.cuda_graph, "Replay runs from a CUDA graph (the default)");
  app.add_option("--percentile", report.percentiles, "Percentiles to report (default: 90,95,99)")
      ->delimiter(',')
      ->check(between(0, 100));
  app.add_flag("--dumpOutput", report.dump_output, "Print the outputs");
  add_output_file(app, "--exportOutput", report.output_json, "Write the outputs as JSON");
  add_output_file(app, "--saveOutputs", report.outputs_npz, "Write the outputs as a .npz file");
  add_output_file(app, "--exportTimes", report.times_json, "Write each run's times as JSON");
  app.add_flag("--dumpProfile", report.dump_profile, "Print each step's time, from separate runs");
  add_output_file(app, "--exportProfile", report.profile_json, "Write each step's time as JSON");
}

std::vector<std::string> unused_flags(const CLI::App& app, const Options& options) {
  std::vector<std::string> flags;
  for (const CLI::Option* flag : app.get_options()) {
    const bool unused = (flag->get_group() == kBuilding && options.onnx.empty()) ||
                        (flag->get_group() == kRunning && options.skip_inference);
    if (unused && flag->count() > 0) flags.push_back(flag->get_name());
  }
  return flags;
}

void check_values(std::span<const char* const> words) {
  std::set<std::string_view> flags;
  for (const std::string_view word : words) {
    const size_t equals = word.find('=');
    if (!word.starts_with("--") || equals == std::string_view::npos) continue;
    // CLI11 would take the next word for the value that an unset shell variable has left out.
    if (equals == word.size() - 1) fail("{} has no value", word);
    if (!flags.insert(word.substr(0, equals)).second) fail("{} is given twice", word.substr(0, equals));
  }
}

void check_nothing_read_is_replaced(const Options& options) {
  std::vector read{options.onnx, options.load_engine, options.build.precision.cache, options.build.precision.samples};
  for (const auto& [name, path] : options.input_files.values) read.push_back(path);
  const ReportOptions& report = options.report;
  for (const std::string& written : {options.save_engine, report.output_json, report.outputs_npz, report.times_json,
                                     report.profile_json, report.layer_info_json})
    for (const std::string& path : read)
      if (std::error_code absent; std::filesystem::equivalent(written, path, absent))
        fail("writing '{}' would replace '{}', which this command reads", written, path);
}

}  // namespace

std::optional<Options> parse_options(int argc, const char* const* argv) {
  check_values({argv, argv + argc});
  Options options;
  CLI::App app("Builds an engine from an ONNX model, runs it and times it. Values follow their flags after '='.",
               "stoker");
  app.set_version_flag("--version", "stoker " STOKER_VERSION);
  app.footer(
      "stoker check FILE   Lists a model's inputs and outputs, and all that stands in the way of a build\n"
      "stoker verify FILE  Compares an engine with the model, and names the nodes at fault; it has its own --help\n"
      "stoker batch        Takes one command's flags from each line of the standard input\n"
      "stoker operators    Lists the operators that models may hold");
  app.get_formatter()->column_width(40);
  app.allow_extras();
  add_general_flags(app, options);
  add_build_flags(app, options.build);
  const int verbs = argc > 1 && std::string_view(argv[1]) == "verify" ? 1 : 0;
  if (verbs == 1)
    add_verify_flags(app, options);
  else
    add_run_flags(app, options.timing, options.report);
  try {
    app.parse(argc - verbs, argv + verbs);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  }
  if (app.remaining_size() > 0) fail("unknown option '{}'; --help lists the options", app.remaining().front());
  if (options.verify && options.onnx.empty()) fail("give a model: stoker verify FILE");
  if (options.onnx.empty() && options.load_engine.empty()) fail("give --onnx=FILE or --loadEngine=FILE, or try --help");
  check_nothing_read_is_replaced(options);
  options.unused_flags = unused_flags(app, options);
  return options;
}

}  // namespace command
