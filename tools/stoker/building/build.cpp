#include "building/build.h"

#include <NvOnnxParser.h>
#include <stoker.h>

#include <algorithm>
#include <functional>
#include <optional>

#include "building/timing_cache.h"

namespace command {
namespace {

using namespace nvinfer1;

constexpr uint32_t kStronglyTyped = 1U << static_cast<int>(NetworkDefinitionCreationFlag::kSTRONGLY_TYPED);

struct ShapeRange {
  Shape min, opt, max;
};

/// A bound that no flag gives is the optimum. An optimum that none gives is the shape to run, or else a bound.
std::optional<ShapeRange> requested_range(const std::string& name, const BuildOptions& build,
                                          const std::optional<Shape>& to_run) {
  const Shape* min = build.min_shapes.find(name);
  const Shape* max = build.max_shapes.find(name);
  for (const Shape* opt : {build.opt_shapes.find(name), to_run ? &*to_run : nullptr, max, min})
    if (opt != nullptr) return ShapeRange{min != nullptr ? *min : *opt, *opt, max != nullptr ? *max : *opt};
  return std::nullopt;
}

ShapeRange fallback_range(const std::string& name, const Shape& declared, Console& console) {
  Shape shape = declared;
  std::ranges::replace(shape, -1, 1);
  if (is_dynamic(declared))
    console.warn("Input '{}' is {} and no shape was given for it, so it is built for {}; --shapes sets another.", name,
                 describe(declared), describe(shape));
  return {shape, shape, shape};
}

/// As in trtexec, what the flags say of a shape tensor are its elements. False if they say nothing, or only its shape.
bool fill_values(IOptimizationProfile& profile, const ITensor& input, const BuildOptions& build, const Inputs& inputs) {
  const char* name = input.getName();
  const std::optional<ShapeRange> range = requested_range(name, build, inputs.flag_for(name));
  const Shape declared = to_shape(input.getDimensions());
  const bool holds_integers = input.getType() == DataType::kINT32 || input.getType() == DataType::kINT64;
  if (!range || !holds_integers || is_dynamic(declared) || !input.isShapeTensor()) return false;
  if (range->opt == declared && declared != Shape{1}) return false;
  inputs.check_file(name, input.getType(), declared);
  for (const auto& [select, values] : {std::pair{OptProfileSelector::kMIN, range->min},
                                       {OptProfileSelector::kOPT, range->opt},
                                       {OptProfileSelector::kMAX, range->max}})
    checked(profile.setShapeValuesV2(name, select, values.data(), static_cast<int32_t>(values.size())));
  return true;
}

void fill_profile(IOptimizationProfile& profile, const INetworkDefinition& network, const BuildOptions& build,
                  const Inputs& inputs, Console& console) {
  std::vector<std::string> names(network.getNbInputs());
  for (int index = 0; index < std::ssize(names); ++index) names[index] = network.getInput(index)->getName();
  inputs.check_names(names);
  for (const auto* shapes : {&build.min_shapes, &build.opt_shapes, &build.max_shapes}) shapes->check_names(names);

  for (int index = 0; index < std::ssize(names); ++index) {
    const std::string& name = names[index];
    if (fill_values(profile, *network.getInput(index), build, inputs)) continue;
    std::optional<ShapeRange> range = requested_range(name, build, inputs.shape_of(name));
    if (!range) range = fallback_range(name, to_shape(network.getInput(index)->getDimensions()), console);
    // Checked now, so that a slip does not cost a whole build.
    inputs.check_file(name, network.getInput(index)->getType(), inputs.shape_of(name).value_or(range->opt));
    checked(profile.setDimensions(name.c_str(), OptProfileSelector::kMIN, to_dims(range->min)));
    checked(profile.setDimensions(name.c_str(), OptProfileSelector::kOPT, to_dims(range->opt)));
    checked(profile.setDimensions(name.c_str(), OptProfileSelector::kMAX, to_dims(range->max)));
  }
}

void set_types(const char* flag, const TensorTypes& types, int count, const std::function<ITensor*(int)>& tensor_at) {
  if (types.size() > 1 && std::ssize(types) != count)
    fail("{}: expected one entry, or one for each of {} tensors, found {}", flag, count, types.size());
  for (int index = 0; index < count && !types.empty(); ++index) {
    ITensor& tensor = *tensor_at(index);
    const std::optional<DataType> type = types[types.size() == 1 ? 0 : index];
    if (!type || type == tensor.getType()) continue;
    if (type == DataType::kINT8)
      fail("{}: '{}' cannot be int8, as it has no scale; quantise it in the model", flag, tensor.getName());
    tensor.setType(*type);
  }
}

void configure(IBuilderConfig& config, const Options& options) {
  const BuildOptions& build = options.build;
  config.setFlags((config.getFlags() | build.flags_added) & ~build.flags_removed);
  config.setProfilingVerbosity(build.verbosity);
  for (const auto& [key, value] : build.metadata) checked(stoker::setMetadata(config, key.c_str(), value.c_str()));
  for (const auto& [output, input] : build.aliases)
    checked(stoker::setOutputAlias(config, output.c_str(), input.c_str()));
  for (const auto& [name, factor] : build.multiples)
    checked(stoker::setDimensionMultiple(config, name.c_str(), factor));
  if (build.level) config.setBuilderOptimizationLevel(*build.level);
  if (build.workspace_bytes) config.setMemoryPoolLimit(MemoryPoolType::kWORKSPACE, *build.workspace_bytes);
  checked(config.setTacticSources((config.getTacticSources() | build.sources_added) & ~build.sources_removed));
  stoker::setGraphOptimization(config, !build.no_optimize);
  stoker::setHopperTactics(config, build.hopper_tactics);
  stoker::setDevice(config, options.device.c_str());
  stoker::setTarget(config, options.target.c_str());
}

}  // namespace

Build::Build(const Options& options, const Inputs& inputs, Console& console)
    : builder(owned(createInferBuilder(console))),
      network(owned(builder->createNetworkV2(options.build.precision.strongly_typed ? kStronglyTyped : 0))),
      config(owned(builder->createBuilderConfig())),
      profile(checked(builder->createOptimizationProfile())),
      precision(options.build.precision, *config, console) {
  const auto parser = owned(nvonnxparser::createParser(*network, console));
  if (options.plugins_override) parser->setFlag(nvonnxparser::OnnxParserFlag::kENABLE_PLUGIN_OVERRIDE);
  checked(parser->parseFromFile(options.onnx.c_str(), 0));
  set_types("--inputIOFormats", options.build.input_types, network->getNbInputs(),
            [&](int index) { return network->getInput(index); });
  set_types("--outputIOFormats", options.build.output_types, network->getNbOutputs(),
            [&](int index) { return network->getOutput(index); });
  fill_profile(*profile, *network, options.build, inputs, console);
  checked(config->addOptimizationProfile(profile) >= 0);
  configure(*config, options);
  config->setProgressMonitor(&console);
}

std::unique_ptr<IHostMemory> build_engine(const Options& options, const Inputs& inputs, Console& console) {
  const Build build(options, inputs, console);
  const std::string& cache = options.build.timing_cache;
  if (!cache.empty()) load_timing_cache(cache, *build.config, console);
  auto file = owned(build.builder->buildSerializedNetwork(*build.network, *build.config));
  build.precision.save_cache();
  // The engine matters more than the cache, so this is no reason to stop.
  if (!cache.empty() && !save_timing_cache(cache, *build.config)) console.warn("The timing cache was not saved.");
  return file;
}

}  // namespace command
