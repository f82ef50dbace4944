#include "flags/options.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <set>
#include <span>

#include "flags/flags.h"
#include "flags/other_flags.h"

namespace command {
namespace {

using nvinfer1::BuilderFlag;
using nvinfer1::DataType;
using nvinfer1::ProfilingVerbosity;
using nvinfer1::TacticSource;

constexpr const char* kBuilding = "Building";
constexpr const char* kRunning = "Running";

/// What --help lists.
constexpr auto kCommonFlags = std::to_array<std::string_view>(
    {"--onnx", "--loadEngine", "--saveEngine", "--device", "--shapes", "--loadInputs", "--skipInference", "--fp16",
     "--minShapes", "--maxShapes", "--timingCacheFile", "--saveOutputs", "--dumpProfile", "--report", "--helpAll"});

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

void add_builder_flag(CLI::App& app, const std::string& flag, nvinfer1::BuilderFlags& flags, BuilderFlag which,
                      const std::string& help) {
  app.add_flag_callback(
      flag, [&flags, which] { flags |= 1U << static_cast<int>(which); }, help);
}

void read_pool_sizes(const std::string& text, BuildOptions& build) {
  for (const auto& [pool, size] : parse_pairs(text)) {
    if (pool != "workspace") fail("the only pool that can be limited is workspace, not '{}'", pool);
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

/// "fp16:chw,int32:chw+hwc", or without the types.
TensorTypes parse_formats(const std::string& text) {
  static const std::map<std::string_view, DataType> kTypes{
      {"fp32", DataType::kFLOAT},  {"fp16", DataType::kHALF}, {"bf16", DataType::kBF16},   {"int32", DataType::kINT32},
      {"int64", DataType::kINT64}, {"int8", DataType::kINT8}, {"uint8", DataType::kUINT8}, {"bool", DataType::kBOOL}};
  TensorTypes types;
  for (const std::string_view entry : split(text, ',')) {
    const std::vector<std::string_view> parts = split(entry, ':');
    if (parts.size() > 2 || (parts.size() == 2 && !kTypes.contains(parts[0])))
      fail("expected a type and a format, as in fp16:chw, found '{}'", entry);
    if (std::ranges::count(split(parts.back(), '+'), "chw") == 0)
      fail("the format '{}' is not supported: inputs and outputs are row-major, which is chw", parts.back());
    types.push_back(parts.size() == 2 ? std::optional(kTypes.at(parts[0])) : std::nullopt);
  }
  return types;
}

ProfilingVerbosity parse_verbosity(const std::string& text) {
  if (text == "layer_names_only" || text == "default") return ProfilingVerbosity::kLAYER_NAMES_ONLY;
  if (text == "detailed" || text == "verbose") return ProfilingVerbosity::kDETAILED;
  if (text != "none") fail("expected layer_names_only, detailed or none, found '{}'", text);
  return ProfilingVerbosity::kNONE;
}

void add_general_flags(CLI::App& app, Options& options) {
  auto* onnx = app.add_option("--onnx", options.onnx, "Build an engine from this model")->type_name("FILE");
  auto* engine =
      app.add_option("--loadEngine", options.load_engine, "Load this engine")->type_name("FILE")->excludes(onnx);
  app.add_option("--refitFromOnnx", options.refit_from, "Give that engine this model's weights")
      ->type_name("FILE")
      ->needs(engine);
  add_output_file(app, "--saveEngine", options.save_engine, "Save the engine");
  app.add_option("--device", options.device, "A GPU's number, or cpu (default: STOKER_DEVICE, or GPU 0)")
      ->type_name("N");
  app.add_option("--target", options.target, "Make code for this kind of GPU, such as sm_86, even if none is there");
  app.add_option("--plugins,--staticPlugins,--dynamicPlugins", options.plugins, "Load this library of plugins")
      ->type_name("FILE")
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  app.add_flag("--enablePluginOverride", options.plugins_override, "Let a plugin replace the operator of its name");
  add_shapes(app, "--shapes", options.shapes, "The shapes to run, and by default to build for");
  add_per_input(app, "--loadInputs", options.input_files, std::identity(), "Inputs from .npy files or raw bytes")
      ->type_name("NAME:FILE,...");
  app.add_flag("--skipInference,--buildOnly", options.skip_inference, "Do not run the engine");
  app.add_flag("--noRecompile", options.no_recompile, "Refuse an engine that lacks kernels for this GPU or release");
  app.add_flag("--dumpLayerInfo", options.report.dump_layer_info, "Print the engine's steps and their tactics");
  add_output_file(app, "--exportLayerInfo", options.report.layer_info_json, "Write the engine's steps as JSON");
  app.add_flag("--verbose", options.verbose, "Log every decision");
}

void add_build_flags(CLI::App& app, BuildOptions& build) {
  app.option_defaults()->group(kBuilding);
  add_shapes(app, "--minShapes", build.min_shapes, "The least shapes that the engine accepts");
  add_shapes(app, "--optShapes", build.opt_shapes, "The shapes that it is tuned for");
  add_shapes(app, "--maxShapes", build.max_shapes, "The greatest shapes that it accepts");
  add_parsed(app, "--multipleOf", "What named dimensions are always multiples of", [&](const std::string& text) {
    for (const auto& [name, factor] : parse_pairs(text)) build.multiples[name] = parse_extent(factor);
  })->type_name("DIMENSION:32,...");
  add_precision_flags(app, build.precision);
  add_builder_flag(app, "--noTF32", build.flags_removed, BuilderFlag::kTF32, "Keep FP32 products in full precision");
  app.add_flag("--noOptimize", build.no_optimize, "Neither rewrite nor fuse the graph");
  app.add_option("--builderOptimizationLevel", build.level, "0 times no tactics, 5 the most (default: 3)")
      ->check(between(0, 5));
  add_parsed(app, "--memPoolSize", "Cap a tactic's scratch memory, in MiB or with K, M or G",
             [&](const std::string& text) { read_pool_sizes(text, build); })
      ->type_name("workspace:SIZE");
  add_parsed(app, "--tacticSources", "Add (+) or remove (-) CUBLAS_LT, CUDNN or HOPPER", [&](const std::string& text) {
    read_tactic_sources(text, build);
  })->type_name("-SOURCE,...");
  add_parsed(app, "--workspace", "The same as --memPoolSize=workspace:SIZE",
             [&](const std::string& text) { build.workspace_bytes = parse_size(text); })
      ->type_name("SIZE")
      ->excludes("--memPoolSize");
  add_parsed(app, "--inputIOFormats", "The type of each input, or of all", [&](const std::string& text) {
    build.input_types = parse_formats(text);
  })->type_name("fp16:chw,...");
  add_parsed(app, "--outputIOFormats", "The type of each output, or of all", [&](const std::string& text) {
    build.output_types = parse_formats(text);
  })->type_name("fp16:chw,...");
  add_parsed(app, "--profilingVerbosity", "What --exportLayerInfo holds: layer_names_only, detailed or none",
             [&](const std::string& text) { build.verbosity = parse_verbosity(text); });
  add_parsed(app, "--aliasOutputs", "Write outputs into the memory of inputs, as for a key-value cache",
             [&](const std::string& text) { build.aliases = parse_pairs(text); })
      ->type_name("OUTPUT:INPUT,...");
  add_parsed(app, "--metadata", "Text for the engine to keep", [&](const std::string& text) {
    build.metadata = parse_pairs(text);
  })->type_name("KEY:VALUE,...");
  add_builder_flag(app, "--refit", build.flags_added, BuilderFlag::kREFIT, "Allow the engine's weights to be replaced");
  add_output_file(app, "--timingCacheFile", build.timing_cache, "Keep tactics and kernels here, for quick rebuilds");
  add_builder_flag(app, "--errorOnTimingCacheMiss", build.flags_added, BuilderFlag::kERROR_ON_TIMING_CACHE_MISS,
                   "Fail rather than time a tactic");
  add_builder_flag(app, "--noBuilderCache", build.flags_added, BuilderFlag::kDISABLE_TIMING_CACHE,
                   "Neither read nor add to that cache");
  add_builder_flag(app, "--noCompilationCache", build.flags_added, BuilderFlag::kDISABLE_COMPILATION_CACHE,
                   "Add no kernels to it");
}

void add_run_flags(CLI::App& app, TimingOptions& timing, ReportOptions& report) {
  const CLI::Validator not_negative = between(0, 1e9);
  app.option_defaults()->group(kRunning);
  app.add_option("--iterations", timing.iterations, "Time at least this many runs (default: 10)")->check(not_negative);
  app.add_option("--warmUp", timing.warm_up_ms, "Milliseconds of untimed runs (default: 200)")->check(not_negative);
  app.add_option("--duration", timing.duration_s, "Time at least this many seconds (default: 3)")->check(not_negative);
  app.add_flag("--noDataTransfers,!--includeDataTransfers", timing.no_data_transfers,
               "Copy only before and after the timing");
  app.add_flag("--useCudaGraph,!--noCudaGraph", timing.cuda_graph, "Replay runs from a CUDA graph (the default)");
  app.add_flag("--useSpinWait,!--noSpinWait", timing.spin_wait, "Wait for the GPU by spinning (the default)");
  app.add_option("--infStreams,--streams", timing.streams, "Run this many contexts at once")->check(between(1, 256));
  app.add_option("--avgRuns", report.averaged_runs, "Print the mean times of every so many runs")
      ->check(between(1, 1e9));
  app.add_option("--percentile", report.percentiles, "Percentiles to report (default: 90,95,99)")
      ->delimiter(',')
      ->check(between(0, 100));
  app.add_flag("--dumpOutput", report.dump_output, "Print the outputs");
  add_output_file(app, "--exportOutput", report.output_json, "Write the outputs as JSON");
  add_output_file(app, "--saveOutputs", report.outputs_npz, "Write the outputs as a .npz file");
  add_output_file(app, "--exportTimes", report.times_json, "Write each run's times as JSON");
  app.add_flag("--dumpProfile", report.dump_profile, "Print each step's time, from separate runs");
  add_output_file(app, "--exportProfile", report.profile_json, "Write each step's time as JSON");
  add_output_file(app, "--report", report.page, "Write an HTML page of the kernels, their times and the roofline");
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
  std::vector read{options.onnx, options.load_engine, options.refit_from, options.build.precision.cache,
                   options.build.precision.samples};
  for (const auto& [name, path] : options.input_files.values) read.push_back(path);
  const ReportOptions& report = options.report;
  std::set<std::filesystem::path> places;
  for (const std::string& written :
       {options.save_engine, options.build.timing_cache, report.output_json, report.outputs_npz, report.times_json,
        report.profile_json, report.layer_info_json, report.page}) {
    std::error_code absent;
    if (written.empty() || std::filesystem::is_other(written, absent)) continue;
    for (const std::string& path : read)
      if (std::filesystem::equivalent(written, path, absent))
        fail("writing '{}' would replace '{}', which this command reads", written, path);
    if (!places.insert(std::filesystem::weakly_canonical(std::filesystem::absolute(written))).second)
      fail("two flags would write '{}'", written);
  }
}

void print_common_flags(const CLI::App& app) {
  std::puts(app.get_description().c_str());
  for (const std::string_view name : kCommonFlags) {
    const CLI::Option& flag = *app.get_option(std::string(name));
    const std::string value = flag.get_items_expected_max() == 0 ? "" : "=" + flag.get_type_name();
    fmt::print("  {:28} {}\n", std::string(name) + value, flag.get_description());
  }
  fmt::print("\n{}\n", app.get_footer());
}

std::vector<std::string> notes_on_other_words(const CLI::App& app) {
  std::vector<std::string> known;
  for (const CLI::Option* flag : app.get_options()) std::ranges::copy(flag->get_lnames(), std::back_inserter(known));
  std::vector<std::string> notes;
  for (const std::string& word : app.remaining()) notes.push_back(judge_other_flag(word, known));
  return notes;
}

}  // namespace

std::optional<Options> parse_options(int argc, const char* const* argv) {
  check_values({argv, argv + argc});
  Options options;
  CLI::App app("Builds an engine from an ONNX model, runs it and times it. Values follow their flags after '='.",
               "stoker");
  app.set_help_all_flag("--helpAll", "List every flag");
  app.set_version_flag("--version", "stoker " STOKER_VERSION);
  app.footer(
      "stoker check FILE   Lists a model's inputs and outputs, and all that stands in the way of a build\n"
      "stoker inspect FILE Describes an engine or a model, with no GPU\n"
      "stoker doctor       Lists the GPUs and libraries that are found, and what to install\n"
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
  } catch (const CLI::CallForHelp& request) {
    if (verbs == 0)
      print_common_flags(app);
    else
      app.exit(request);
    return std::nullopt;
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  }
  options.notes = notes_on_other_words(app);
  if (options.verify && options.onnx.empty()) fail("give a model: stoker verify FILE");
  if (options.onnx.empty() && options.load_engine.empty()) fail("give --onnx=FILE or --loadEngine=FILE, or try --help");
  check_nothing_read_is_replaced(options);
  options.unused_flags = unused_flags(app, options);
  return options;
}

}  // namespace command
