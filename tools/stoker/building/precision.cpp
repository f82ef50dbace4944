#include "building/precision.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>
#include <filesystem>

#include "data/sample_folder.h"
#include "flags/flags.h"
#include "flags/syntax.h"
#include "support/files.h"

namespace command {

using nvinfer1::BuilderFlag;
using nvinfer1::DataType;
using stoker::CalibrationMethod;

namespace {

struct TypeName {
  std::string_view name;
  DataType type;
};

constexpr std::array<TypeName, 5> kTypes{{{"fp32", DataType::kFLOAT},
                                          {"fp16", DataType::kHALF},
                                          {"bf16", DataType::kBF16},
                                          {"int8", DataType::kINT8},
                                          {"fp8", DataType::kFP8}}};

void add_rules(CLI::App& app, const std::string& flag, PrecisionOptions::Rules& rules, const std::string& help) {
  add_parsed(app, flag, help, [&rules](const std::string& text) {
    for (const auto& [nodes, name] : parse_pairs(text)) {
      const auto* found = std::ranges::find(kTypes, name, &TypeName::name);
      if (found == kTypes.end()) fail("expected fp32, fp16, bf16, int8 or fp8 for '{}', found '{}'", nodes, name);
      rules[nodes] = found->type;
    }
  })->type_name("NODE:TYPE,...");
}

void read_method(const std::string& text, PrecisionOptions& options) {
  static const std::map<std::string, CalibrationMethod> kMethods{{"minmax", CalibrationMethod::kMINMAX},
                                                                 {"percentile", CalibrationMethod::kPERCENTILE},
                                                                 {"entropy", CalibrationMethod::kENTROPY}};
  const auto found = kMethods.find(text);
  if (found == kMethods.end()) fail("expected minmax, percentile or entropy, found '{}'", text);
  options.method = found->second;
}

void apply_rules(const PrecisionOptions& options, nvinfer1::IBuilderConfig& config, Console& console) {
  if (options.constraints == "none") {
    if (!options.precisions.empty() || !options.output_types.empty())
      console.warn("--precisionConstraints=none turns off --layerPrecisions and --layerOutputTypes.");
    return;
  }
  if (options.constraints == "prefer") config.setFlag(BuilderFlag::kPREFER_PRECISION_CONSTRAINTS);
  for (const auto& [nodes, type] : options.precisions) checked(stoker::setLayerPrecision(config, nodes.c_str(), type));
  for (const auto& [nodes, type] : options.output_types)
    checked(stoker::setLayerOutputType(config, nodes.c_str(), type));
}

}  // namespace

void add_precision_flags(CLI::App& app, PrecisionOptions& options) {
  app.add_flag("--fp16", options.fp16, "Use FP16 where it is safe");
  app.add_flag("--bf16", options.bf16, "Use BF16 where it is safe");
  app.add_flag("--int8", options.int8, "Use INT8 where there are scales: see --calibData");
  app.add_flag("--fp8", options.fp8, "Use FP8 where there are scales");
  app.add_flag("--best", options.best, "The same as --fp16 --int8");
  app.add_flag("--stronglyTyped", options.strongly_typed, "Keep the model's own types");
  add_rules(app, "--layerPrecisions", options.precisions, "What these nodes compute in; * stands for any text");
  add_rules(app, "--layerOutputTypes", options.output_types, "What these nodes' results are stored in");
  app.add_option("--precisionConstraints", options.constraints, "Whether those rules must hold (default: obey)")
      ->check(CLI::IsMember({"none", "prefer", "obey"}));
  app.add_option("--calibData", options.samples, "Real inputs, as .npz files: for scales, and to find overflows")
      ->type_name("FOLDER");
  add_output_file(app, "--calib", options.cache, "Read scales from this cache, or else write them to it");
  add_parsed(app, "--calibMethod", "minmax, percentile or entropy (default: minmax)",
             [&options](const std::string& text) { read_method(text, options); });
  app.add_option("--calibPercentile", options.percentile, "For that method (default: 99.99)");
  app.add_option("--calibTolerance", options.tolerance,
                 "Leave tensors wide past this error (default: 0.15; inf: never)");
}

std::string layer_precisions_flag(const PrecisionOptions::Rules& rules) {
  std::string text;
  for (const auto& [nodes, type] : rules) {
    const bool is_plain = nodes.find_first_of(", ") == std::string::npos && !nodes.starts_with('\'');
    text += fmt::format("{0}{1}{2}{1}:{3}", text.empty() ? "" : ",", is_plain ? "" : "'", nodes,
                        std::ranges::find(kTypes, type, &TypeName::type)->name);
  }
  const auto is_safe = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("/_.:,-").find(static_cast<char>(letter)) != std::string::npos;
  };
  if (std::ranges::all_of(text, is_safe)) return "--layerPrecisions=" + text;
  std::string quoted;
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return "--layerPrecisions='" + quoted + "'";
}

/// A calibrator with a cache and no batches.
class PrecisionSetup::CacheFile final : public nvinfer1::IInt8EntropyCalibrator2 {
 public:
  explicit CacheFile(std::string path)
      : path_(std::move(path)), read_(std::filesystem::exists(path_) ? read_file(path_) : "") {}

  bool empty() const { return read_.empty(); }
  void save() const {
    if (!written_.empty()) write_file(path_, written_);
  }

  int32_t getBatchSize() const noexcept override { return 1; }
  bool getBatch(void** /*bindings*/, const char** /*names*/, int32_t /*count*/) noexcept override { return false; }
  const void* readCalibrationCache(size_t& length) noexcept override {
    length = read_.size();
    return read_.data();
  }
  void writeCalibrationCache(const void* cache, size_t length) noexcept override {
    written_.assign(static_cast<const char*>(cache), length);
  }

 private:
  std::string path_;
  std::string read_, written_;
};

PrecisionSetup::PrecisionSetup(const PrecisionOptions& options, nvinfer1::IBuilderConfig& config, Console& console) {
  const bool half = options.fp16 || options.best;
  const bool quantises = options.int8 || options.fp8 || options.best;
  if (half) config.setFlag(BuilderFlag::kFP16);
  if (options.bf16) config.setFlag(BuilderFlag::kBF16);
  if (options.int8 || options.best) config.setFlag(BuilderFlag::kINT8);
  if (options.fp8) config.setFlag(BuilderFlag::kFP8);
  apply_rules(options, config, console);
  checked(stoker::setCalibrationMethod(config, options.method, options.percentile));
  if (options.tolerance) checked(stoker::setCalibrationTolerance(config, *options.tolerance));

  if (!options.samples.empty()) {
    if (!half && !quantises) console.warn("--calibData has no effect without --fp16, --int8 or --fp8.");
    samples_ = open_samples(options.samples, console);
    stoker::setSamples(config, samples_.get());
  }
  if (!options.cache.empty()) {
    if (!quantises) console.warn("--calib has no effect without --int8 or --fp8.");
    cache_ = std::make_unique<CacheFile>(options.cache);
    if (cache_->empty() && !samples_)
      fail("--calib: '{}' is missing or empty; to make it, give --calibData as well", options.cache);
    config.setInt8Calibrator(cache_.get());
  }
}

PrecisionSetup::~PrecisionSetup() = default;

void PrecisionSetup::save_cache() const {
  if (cache_) cache_->save();
}

}  // namespace command
