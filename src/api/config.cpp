#include "api/config.h"

#include <bit>
#include <limits>

#include "api/boundary.h"
#include "api/values.h"
#include "stoker.h"

namespace stoker::api {

using namespace nvinfer1;

namespace {

constexpr int kHighestLevel = 5;
constexpr int kFlagCount = static_cast<int>(BuilderFlag::kDISTRIBUTIVE_INDEPENDENCE) + 1;

// Every other flag is obeyed, or only permits something, or asks for what Stoker always does.
constexpr std::array<std::pair<BuilderFlag, const char*>, 12> kRefusedFlags{{
    {BuilderFlag::kDEBUG, "kDEBUG"},
    {BuilderFlag::kREFIT, "kREFIT"},
    {BuilderFlag::kSAFETY_SCOPE, "kSAFETY_SCOPE"},
    {BuilderFlag::kERROR_ON_TIMING_CACHE_MISS, "kERROR_ON_TIMING_CACHE_MISS"},
    {BuilderFlag::kSTRIP_PLAN, "kSTRIP_PLAN"},
    {BuilderFlag::kREFIT_IDENTICAL, "kREFIT_IDENTICAL"},
    {BuilderFlag::kWEIGHT_STREAMING, "kWEIGHT_STREAMING"},
    {BuilderFlag::kINT4, "kINT4"},
    {BuilderFlag::kREFIT_INDIVIDUAL, "kREFIT_INDIVIDUAL"},
    {BuilderFlag::kSTRICT_NANS, "kSTRICT_NANS"},
    {BuilderFlag::kFP4, "kFP4"},
    {BuilderFlag::kDISTRIBUTIVE_INDEPENDENCE, "kDISTRIBUTIVE_INDEPENDENCE"},
}};

}  // namespace

network::Profile Profile::ranges() const {
  network::Profile ranges;
  for (const auto& [name, shapes] : shapes_) {
    const auto& [min, opt, max] = shapes;
    STOKER_CHECK(min && opt && max, "a profile has no {} shape for '{}'", !min ? "kMIN" : !opt ? "kOPT" : "kMAX", name);
    ranges[name] = {*min, *opt, *max};
  }
  return ranges;
}

bool Profile::setDimensions(const char* name, OptProfileSelector select, const Dims& dims) noexcept {
  return attempt(log_, __func__, [&] {
    required(name, "the input's name");
    const Extents shape = to_extents(dims);
    for (const int64_t extent : shape)
      STOKER_CHECK(extent >= 0, "the shape {} for '{}' has a negative extent", to_string(shape), name);
    item_at(shapes_[name], static_cast<int>(select), "selector") = shape;
  });
}

Dims Profile::getDimensions(const char* name, OptProfileSelector select) const noexcept {
  return guard(log_, __func__, kInvalidDims, [&] {
    const auto found = shapes_.find(required(name, "the input's name"));
    if (found == shapes_.end()) return kInvalidDims;
    const std::optional<Extents>& shape = item_at(found->second, static_cast<int>(select), "selector");
    return shape ? to_dims(*shape) : kInvalidDims;
  });
}

network::BuildOptions Config::options() const {
  STOKER_CHECK(flags_ >> kFlagCount == 0, "builder flag {} is unknown", std::bit_width(flags_) - 1);
  for (const auto& [flag, name] : kRefusedFlags) STOKER_CHECK(!getFlag(flag), "BuilderFlag::{} is not supported", name);
  const auto allows = [&](TacticSource source) { return (sources_ >> static_cast<int>(source) & 1) != 0; };
  network::BuildOptions options{
      .fp16 = getFlag(BuilderFlag::kFP16),
      .bf16 = getFlag(BuilderFlag::kBF16),
      .tf32 = getFlag(BuilderFlag::kTF32),
      .int8 = getFlag(BuilderFlag::kINT8),
      .fp8 = getFlag(BuilderFlag::kFP8),
      .optimization_level = level_,
      .workspace_limit = workspace_limit_,
      .tactic_sources = {allows(TacticSource::kCUBLAS_LT), allows(TacticSource::kCUDNN), hopper_tactics_},
      .optimise = optimise_,
      .precision_rules = precision_.rules,
      .rules_are_preferences =
          getFlag(BuilderFlag::kPREFER_PRECISION_CONSTRAINTS) && !getFlag(BuilderFlag::kOBEY_PRECISION_CONSTRAINTS),
  };
  for (const auto& profile : profiles_) options.profiles.push_back(profile->ranges());
  return options;
}

void Config::setMemoryPoolLimit(MemoryPoolType pool, size_t bytes) noexcept {
  attempt(log_, __func__, [&] {
    STOKER_CHECK(pool == MemoryPoolType::kWORKSPACE, "only kWORKSPACE has a limit, not pool {}",
                 static_cast<int>(pool));
    workspace_limit_ = bytes;
  });
}

size_t Config::getMemoryPoolLimit(MemoryPoolType pool) const noexcept {
  return pool == MemoryPoolType::kWORKSPACE ? workspace_limit_.value_or(std::numeric_limits<size_t>::max()) : 0;
}

int32_t Config::addOptimizationProfile(const IOptimizationProfile* profile) noexcept {
  return guard(log_, __func__, -1, [&] {
    profiles_.push_back(static_cast<const Profile*>(required(profile, "the profile"))->shared_from_this());
    return getNbOptimizationProfiles() - 1;
  });
}

void Config::setBuilderOptimizationLevel(int32_t level) noexcept {
  attempt(log_, __func__, [&] {
    STOKER_CHECK(level >= 0, "expected a level from 0 to {}, found {}", kHighestLevel, level);
    level_ = std::min(level, kHighestLevel);
  });
}

bool Config::setTacticSources(TacticSources sources) noexcept {
  return attempt(log_, __func__, [&] {
    STOKER_CHECK((sources & ~kAllSources) == 0, "tactic source {} is unknown", std::bit_width(sources) - 1);
    sources_ = sources;
  });
}

}  // namespace stoker::api

namespace stoker {

void setDevice(nvinfer1::IBuilderConfig& config, const char* device) noexcept {
  auto& self = static_cast<api::Config&>(config);
  api::attempt(self.log(), __func__, [&] { self.placement().device = api::text_or_empty(device); });
}

void setTarget(nvinfer1::IBuilderConfig& config, const char* target) noexcept {
  auto& self = static_cast<api::Config&>(config);
  api::attempt(self.log(), __func__, [&] { self.placement().target = api::text_or_empty(target); });
}

void setGraphOptimization(nvinfer1::IBuilderConfig& config, bool enabled) noexcept {
  static_cast<api::Config&>(config).set_optimise(enabled);
}

void setHopperTactics(nvinfer1::IBuilderConfig& config, bool enabled) noexcept {
  static_cast<api::Config&>(config).set_hopper_tactics(enabled);
}

}  // namespace stoker
