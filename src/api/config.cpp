#include "api/config.h"

#include <algorithm>
#include <bit>
#include <functional>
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
constexpr auto kRefusedFlags = std::to_array<std::pair<BuilderFlag, const char*>>({
    {BuilderFlag::kDEBUG, "kDEBUG"},
    {BuilderFlag::kSAFETY_SCOPE, "kSAFETY_SCOPE"},
    {BuilderFlag::kSTRIP_PLAN, "kSTRIP_PLAN"},
    {BuilderFlag::kWEIGHT_STREAMING, "kWEIGHT_STREAMING"},
    {BuilderFlag::kINT4, "kINT4"},
    {BuilderFlag::kREFIT_INDIVIDUAL, "kREFIT_INDIVIDUAL"},
    {BuilderFlag::kSTRICT_NANS, "kSTRICT_NANS"},
    {BuilderFlag::kFP4, "kFP4"},
    {BuilderFlag::kDISTRIBUTIVE_INDEPENDENCE, "kDISTRIBUTIVE_INDEPENDENCE"},
});

}  // namespace

network::Profile Profile::complete(const Settings& settings, const char* kind) {
  network::Profile ranges;
  for (const auto& [name, bounds] : settings) {
    const auto& [min, opt, max] = bounds;
    STOKER_CHECK(min && opt && max, "a profile has no {} {} for '{}'",
                 !min   ? "kMIN"
                 : !opt ? "kOPT"
                        : "kMAX",
                 kind, name);
    ranges[name] = {*min, *opt, *max};
  }
  return ranges;
}

const Extents* Profile::find(const Settings& settings, const char* name, OptProfileSelector select) {
  const auto found = settings.find(required(name, "the input's name"));
  if (found == settings.end()) return nullptr;
  const std::optional<Extents>& setting = item_at(found->second, static_cast<int>(select), "selector");
  return setting ? &*setting : nullptr;
}

network::Profile Profile::ranges() const { return complete(shapes_, "shape"); }

network::Profile Profile::value_ranges() const { return complete(values_, "shape values"); }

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
    const Extents* shape = find(shapes_, name, select);
    return shape ? to_dims(*shape) : kInvalidDims;
  });
}

bool Profile::isValid() const noexcept {
  const auto is_ordered = [](const auto& entry) {
    const auto& [min, opt, max] = entry.second;
    return min && opt && max && std::ranges::equal(*min, *opt, std::less_equal()) &&
           std::ranges::equal(*opt, *max, std::less_equal());
  };
  return std::ranges::all_of(shapes_, is_ordered) && std::ranges::all_of(values_, is_ordered);
}

template <class Integer>
void Profile::set_values(const char* name, OptProfileSelector select, const Integer* values, int32_t count) {
  STOKER_CHECK(count >= 0 && (values || count == 0), "expected an array of {} values", count);
  const int32_t earlier = getNbShapeValues(required(name, "the input's name"));
  STOKER_CHECK(earlier < 0 || earlier == count, "'{}' has {} shape values already, and is now given {}", name, earlier,
               count);
  auto bounds = earlier < 0 ? Settings::mapped_type() : values_[name];
  item_at(bounds, static_cast<int>(select), "selector").emplace(values, values + count);
  values_[name] = std::move(bounds);
}

bool Profile::setShapeValues(const char* name, OptProfileSelector select, const int32_t* values,
                             int32_t count) noexcept {
  return attempt(log_, __func__, [&] { set_values(name, select, values, count); });
}

bool Profile::setShapeValuesV2(const char* name, OptProfileSelector select, const int64_t* values,
                               int32_t count) noexcept {
  return attempt(log_, __func__, [&] { set_values(name, select, values, count); });
}

int32_t Profile::getNbShapeValues(const char* name) const noexcept {
  return guard(log_, __func__, -1, [&] {
    for (const auto select : {OptProfileSelector::kMIN, OptProfileSelector::kOPT, OptProfileSelector::kMAX})
      if (const Extents* values = find(values_, name, select)) return static_cast<int32_t>(values->size());
    return -1;
  });
}

const int32_t* Profile::getShapeValues(const char* name, OptProfileSelector select) const noexcept {
  return guard(log_, __func__, nullptr, [&] {
    const Extents* values = find(values_, name, select);
    return values ? narrow_values_.of(*values) : nullptr;
  });
}

const int64_t* Profile::getShapeValuesV2(const char* name, OptProfileSelector select) const noexcept {
  return guard(log_, __func__, nullptr, [&] {
    const Extents* values = find(values_, name, select);
    return values ? values->data() : nullptr;
  });
}

network::BuildOptions Config::options() const {
  STOKER_CHECK(flags_ >> kFlagCount == 0, "builder flag {} is unknown", std::bit_width(flags_) - 1);
  for (const auto& [flag, name] : kRefusedFlags) STOKER_CHECK(!getFlag(flag), "BuilderFlag::{} is not supported", name);
  STOKER_CHECK(device_type_ == DeviceType::kGPU && dla_core_ == -1, "Stoker cannot build for a DLA");
  STOKER_CHECK(capability_ == EngineCapability::kSTANDARD, "only EngineCapability::kSTANDARD is supported");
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
      .metadata = metadata_,
      .optimise = optimise_,
      .precision_rules = precision_.rules,
      .rules_are_preferences =
          getFlag(BuilderFlag::kPREFER_PRECISION_CONSTRAINTS) && !getFlag(BuilderFlag::kOBEY_PRECISION_CONSTRAINTS),
      .refittable = getFlag(BuilderFlag::kREFIT) || getFlag(BuilderFlag::kREFIT_IDENTICAL),
      .profiling_verbosity = static_cast<int>(verbosity_),
  };
  options.aliases = aliases_;
  options.multiples = multiples_;
  for (const auto& profile : profiles_) {
    options.profiles.push_back(profile->ranges());
    options.shape_values.push_back(profile->value_ranges());
  }
  return options;
}

engine::Reuse Config::reuse() const {
  return {.cache = cache_ && !getFlag(BuilderFlag::kDISABLE_TIMING_CACHE) ? cache_->shared() : nullptr,
          .may_miss = !getFlag(BuilderFlag::kERROR_ON_TIMING_CACHE_MISS),
          .keep_binaries = !getFlag(BuilderFlag::kDISABLE_COMPILATION_CACHE)};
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

void Config::setPreviewFeature(PreviewFeature feature, bool enable) noexcept {
  previews_.erase(feature);
  if (enable) attempt(log_, __func__, [&] { previews_.insert(feature); });
}

}  // namespace stoker::api

namespace stoker {

bool setMetadata(nvinfer1::IBuilderConfig& config, const char* key, const char* value) noexcept {
  auto& self = static_cast<api::Config&>(config);
  return api::attempt(self.log(), __func__, [&] {
    self.metadata().erase(api::required(key, "the key"));
    if (value != nullptr) self.metadata().emplace(key, value);
  });
}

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

bool setOutputAlias(nvinfer1::IBuilderConfig& config, const char* output, const char* input) noexcept {
  auto& self = static_cast<api::Config&>(config);
  return api::attempt(self.log(), __func__, [&] {
    self.aliases().erase(api::required(output, "the output's name"));
    if (input != nullptr) self.aliases().emplace(output, input);
  });
}

bool setDimensionMultiple(nvinfer1::IBuilderConfig& config, const char* name, int64_t factor) noexcept {
  auto& self = static_cast<api::Config&>(config);
  return api::attempt(self.log(), __func__,
                      [&] { self.multiples()[api::required(name, "the dimension's name")] = factor; });
}

void setHopperTactics(nvinfer1::IBuilderConfig& config, bool enabled) noexcept {
  static_cast<api::Config&>(config).set_hopper_tactics(enabled);
}

}  // namespace stoker
