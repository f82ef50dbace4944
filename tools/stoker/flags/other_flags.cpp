#include "flags/other_flags.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "flags/syntax.h"
#include "flags/verbs.h"
#include "support/failure.h"

namespace command {
namespace {

enum class Verdict { hint, refused };

struct Ruling {
  Verdict verdict;
  std::string_view flags;  ///< Between spaces. One that has a value here is ruled on with that value alone.
  std::string_view reason;
};

using enum Verdict;

constexpr auto kRulings = std::to_array<Ruling>({
    {hint, "explicitBatch", "batches are always explicit"},
    {hint, "separateProfileRun", "profiles always come from runs of their own"},
    {hint, "timeDeserialize timeRefit", "loading and refitting are always timed"},
    {hint, "directIO", "inputs and outputs are always read and written where they lie"},
    {hint, "versionCompatible vc excludeLeanRuntime", "every engine opens in later releases"},
    {hint, "hardwareCompatibilityLevel", "every engine opens on other GPUs, where it is compiled again"},
    {hint, "allowGPUFallback useDLACore=-1", "everything runs on the GPU"},
    {hint, "sparsity=disable sparsity=enable", "Stoker has no sparse kernels"},
    {hint, "avgTiming minTiming", "each tactic is timed until its time is steady"},
    {hint, "maxAuxStreams", "an engine uses only its caller's stream"},
    {hint, "heuristic maxTactics tilingOptimizationLevel l2LimitForTiling",
     "--builderOptimizationLevel says how hard a build searches"},
    {hint, "preview monitorMemory persistentCacheRatio nvtxMode asyncFileReader tempdir tempfileControls",
     "it tunes a part of TensorRT that Stoker does not have"},
    {hint, "pluginInstanceNorm pi decomposableAttentions", "Stoker chooses its own kernels for these layers"},
    {hint, "ignoreParsedPluginLibs", "an engine never holds a plugin library"},
    {hint, "useProfile=0", "the first profile is the one that runs"},

    {refused, "sparsity", "it can be enable or disable, as Stoker never prunes a model's weights"},
    {refused,
     "useDLACore adjustForDLA buildDLAStandalone layerDeviceTypes reportCapabilityDLA uint8AsymmetricQuantizationDLA",
     "Stoker uses no DLA"},
    {refused, "safe consistency restricted safetyPlugins dumpKernelText remoteAutoTuningConfig",
     "Stoker has no safety runtime"},
    {refused, "leanDLLPath useRuntime runtimePlatform getPlanVersionOnly", "Stoker has one runtime, for Linux"},
    {refused, "allowWeightStreaming weightStreamingBudget", "weights always stay on the device"},
    {refused, "stripWeights stripAllWeights weightless", "an engine always holds its weights"},
    {refused, "setPluginsToSerialize", "an engine never holds a plugin library; give --plugins when it is loaded too"},
    {refused, "markDebug markUnfusedTensorsAsDebugTensors saveAllDebugTensors saveDebugTensors",
     "make the tensors outputs of the model instead"},
    {refused, "loadRefOutputs refPair atol rtol accuracyAlgorithm accuracyThreshold",
     "'stoker verify' checks an engine's accuracy"},
    {refused,
     "setBuildRoute helpBuildRoute tuneBuildRoutes tuneBuildRouteFile tuningSearch tuningTimeOut tuningCacheFile "
     "tuningResultFile saveAllEngines continue dryRun",
     "Stoker has no build routes; --builderOptimizationLevel=5 searches hardest"},
    {refused, "profile useProfile calibProfile dumpOptimizationProfile",
     "the command handles one optimisation profile; the API handles several"},
    {refused, "minShapesCalib optShapesCalib maxShapesCalib", "the samples of --calibData bring their own shapes"},
    {refused, "allocationStrategy useManagedMemory exposeDMA threads idleTime sleepTime",
     "the command times runs back to back, from one thread, in plain device memory"},
    {refused, "dumpRawBindingsToFile", "--saveOutputs writes the outputs with their types and shapes"},
    {refused, "dumpRefit", "the weights have their names in the ONNX model"},
    {refused, "cpuOnly", "--target builds without a GPU, and --device=cpu runs without one"},
    {refused, "int4 distributiveIndependence explicitPrecision", "Stoker has no such mode of arithmetic"},
    {refused, "batch maxBatch", "batches are explicit; give their size in --shapes"},
    {refused, "deploy model output uff uffInput uffNHWC", "Stoker reads only ONNX models, with --onnx"},
});

const Ruling* ruling_on(std::string_view flag) {
  const auto* found = std::ranges::find_if(
      kRulings, [&](const Ruling& ruling) { return std::ranges::count(split(ruling.flags, ' '), flag) != 0; });
  return found == kRulings.end() ? nullptr : found;
}

/// How many letters must be added, dropped or changed. Case does not count.
size_t distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t k = 1; k < row.size(); ++k) {
      const size_t changed = diagonal + (std::tolower(letter) == std::tolower(b[k - 1]) ? 0 : 1);
      diagonal = std::exchange(row[k], std::min({changed, row[k] + 1, row[k - 1] + 1}));
    }
  }
  return row.back();
}

std::optional<std::string_view> near_miss(std::string_view name, std::span<const std::string_view> names) {
  const std::string_view nearest = std::ranges::min(names, {}, [&](auto other) { return distance(name, other); });
  return distance(name, nearest) <= std::max<size_t>(2, name.size() / 3) ? std::optional(nearest) : std::nullopt;
}

/// `name` is the word without its dashes and its value.
std::optional<std::string> what_was_meant(std::string_view word, std::string_view name,
                                          std::span<const std::string_view> flags) {
  if (const auto flag = near_miss(name, flags); flag && word.starts_with('-')) return fmt::format("--{}", *flag);
  if (word.ends_with(".onnx") && name == word) return fmt::format("--onnx={}", word);
  if (word.ends_with(".engine") && name == word) return fmt::format("--loadEngine={}", word);
  std::array<std::string_view, kVerbs.size()> verbs;
  std::ranges::transform(kVerbs, verbs.begin(), &Verb::name);
  if (const auto verb = near_miss(name, verbs)) return fmt::format("'stoker {}'", *verb);
  return std::nullopt;
}

}  // namespace

std::string judge_other_flag(std::string_view word, std::span<const std::string> known) {
  const std::string_view flag = word.substr(std::min(word.find_first_not_of('-'), word.size()));
  const std::string_view name = flag.substr(0, flag.find('='));
  const Ruling* ruling = ruling_on(flag) ? ruling_on(flag) : ruling_on(name);
  if (ruling && word.starts_with("--")) {
    if (ruling->verdict == refused) fail("{} is not supported: {}", word, ruling->reason);
    return fmt::format("{} changes nothing: {}.", word, ruling->reason);
  }

  std::vector<std::string_view> names(known.begin(), known.end());
  for (const Ruling& other : kRulings)
    if (other.verdict == hint) std::ranges::copy(split(other.flags, ' '), std::back_inserter(names));
  const std::optional<std::string> meant = what_was_meant(word, name, names);
  if (meant) fail("unknown option '{}'; did you mean {}?", word, *meant);
  fail("unknown option '{}'; --help lists the options", word);
}

}  // namespace command
