#include "build.h"

#include <NvOnnxParser.h>
#include <stoker.h>

#include <algorithm>
#include <optional>

namespace command {
namespace {

using namespace nvinfer1;

constexpr uint32_t kStronglyTyped = 1U << static_cast<int>(NetworkDefinitionCreationFlag::kSTRONGLY_TYPED);

struct ShapeRange {
  Shape min, opt, max;
};

/// A bound that no flag gives is the optimum. An optimum that none gives is the shape to run, or else a bound.
std::optional<ShapeRange> requested_range(const std::string& name, const BuildOptions& build, const Inputs& inputs) {
  const Shape* min = build.min_shapes.find(name);
  const Shape* max = build.max_shapes.find(name);
  const std::optional<Shape> to_run = inputs.shape_of(name);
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

void fill_profile(IOptimizationProfile& profile, const INetworkDefinition& network, const BuildOptions& build,
                  const Inputs& inputs, Console& console) {
  std::vector<std::string> names(network.getNbInputs());
  for (int index = 0; index < std::ssize(names); ++index) names[index] = network.getInput(index)->getName();
  inputs.check_names(names);
  for (const auto* shapes : {&build.min_shapes, &build.opt_shapes, &build.max_shapes}) shapes->check_names(names);

  for (int index = 0; index < std::ssize(names); ++index) {
    const std::string& name = names[index];
    std::optional<ShapeRange> range = requested_range(name, build, inputs);
    if (!range) range = fallback_range(name, to_shape(network.getInput(index)->getDimensions()), console);
    // Checked now, so that a slip does not cost a whole build.
    inputs.check_file(name, network.getInput(index)->getType(), inputs.shape_of(name).value_or(range->opt));
    checked(profile.setDimensions(name.c_str(), OptProfileSelector::kMIN, to_dims(range->min)));
    checked(profile.setDimensions(name.c_str(), OptProfileSelector::kOPT, to_dims(range->opt)));
    checked(profile.setDimensions(name.c_str(), OptProfileSelector::kMAX, to_dims(range->max)));
  }
}

void configure(IBuilderConfig& config, const Options& options) {
  const BuildOptions& build = options.build;
  if (build.no_tf32) config.clearFlag(BuilderFlag::kTF32);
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
  checked(owned(nvonnxparser::createParser(*network, console))->parseFromFile(options.onnx.c_str(), 0));
  fill_profile(*profile, *network, options.build, inputs, console);
  checked(config->addOptimizationProfile(profile) >= 0);
  configure(*config, options);
  config->setProgressMonitor(&console);
}

std::unique_ptr<IHostMemory> build_engine(const Options& options, const Inputs& inputs, Console& console) {
  const Build build(options, inputs, console);
  auto file = owned(build.builder->buildSerializedNetwork(*build.network, *build.config));
  build.precision.save_cache();
  return file;
}

}  // namespace command
