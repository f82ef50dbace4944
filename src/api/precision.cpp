#include "api/precision.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/boundary.h"
#include "api/config.h"
#include "api/network.h"
#include "api/plugins/plugins.h"
#include "api/values.h"
#include "engine/profile.h"
#include "stoker.h"

namespace stoker::api {

using namespace nvinfer1;
using accuracy::Method;

namespace {

double checked_percentile(double percentile) {
  STOKER_CHECK(percentile > 0 && percentile <= 100, "the percentile must be above 0 and at most 100, but it is {}",
               percentile);
  return percentile;
}

accuracy::Batches batches_from(ISamples& samples, const network::Network& network, const network::Profile& limits) {
  return accuracy::batches_of(network, limits, samples.getNbSamples(), [&](int index) {
    const Sample* sample = samples.getSample(index);
    STOKER_CHECK(sample != nullptr, "sample {} could not be read", index);
    return accuracy::Sample{text_or_empty(sample->name), inputs_in(*sample, network)};
  });
}

accuracy::Batches batches_from(IInt8Calibrator& calibrator, const network::Network& network,
                               const network::Profile& profile, const accuracy::Device& device) {
  accuracy::Tensors blank;
  std::vector<const char*> names;
  const engine::SymbolicProfile shapes = engine::symbolic_profiles(network, {profile})[0];
  for (const network::TensorId id : network.inputs) {
    blank.push_back({network.tensors[id].dtype.value_or(DType::f32), shapes.ranges[names.size()].opt});
    names.push_back(network.tensors[id].name.c_str());
  }
  const auto next = [&calibrator, device, blank, names]() mutable -> std::optional<accuracy::Tensors> {
    std::vector<void*> addresses(names.size());
    if (!calibrator.getBatch(addresses.data(), names.data(), static_cast<int32_t>(names.size()))) return std::nullopt;
    accuracy::Tensors batch = blank;
    for (size_t position = 0; position < batch.size(); ++position) {
      std::vector<std::byte> data(batch[position].count() * size_of(batch[position].dtype));
      if (data.empty()) continue;
      STOKER_CHECK(addresses[position] != nullptr, "the calibrator gave no address for input '{}'", names[position]);
      device->download(data.data(), addresses[position], data.size());
      batch[position].data = Bytes::adopt(std::move(data));
    }
    return batch;
  };
  return {.shapes = accuracy::profile_of(network, blank), .next = next};
}

void take_method_of(IInt8Calibrator& calibrator, accuracy::Evidence& evidence) {
  const CalibrationAlgoType algorithm = calibrator.getAlgorithm();
  evidence.method = algorithm == CalibrationAlgoType::kMINMAX_CALIBRATION   ? Method::min_max
                    : algorithm == CalibrationAlgoType::kLEGACY_CALIBRATION ? Method::percentile
                                                                            : Method::entropy;
  const auto* legacy = dynamic_cast<IInt8LegacyCalibrator*>(&calibrator);
  if (legacy != nullptr) evidence.percentile = checked_percentile(100 * legacy->getQuantile());
}

accuracy::Evidence evidence_of(const PrecisionSettings& settings, const network::Network& network,
                               const network::BuildOptions& options) {
  const network::Profile profile = settings.calibration_profile ? settings.calibration_profile->ranges()
                                   : options.profiles.empty()   ? network::Profile()
                                                                : options.profiles[0];
  accuracy::Evidence evidence = settings.calibration;
  IInt8Calibrator* calibrator = settings.calibrator;
  if (calibrator != nullptr) {
    evidence.read_cache = [calibrator] {
      size_t length = 0;
      const void* cache = calibrator->readCalibrationCache(length);
      return cache == nullptr ? std::string() : std::string(static_cast<const char*>(cache), length);
    };
    evidence.write_cache = [calibrator](const std::string& text) {
      calibrator->writeCalibrationCache(text.data(), text.size());
    };
  }
  if (settings.samples != nullptr) {
    evidence.batches = [&, profile](const accuracy::Device&) {
      return batches_from(*settings.samples, network, profile);
    };
  } else if (calibrator != nullptr) {
    evidence.batches = [&, calibrator, profile](const accuracy::Device& device) {
      return batches_from(*calibrator, network, profile, device);
    };
    evidence.only_to_calibrate = true;
    take_method_of(*calibrator, evidence);
  }
  return evidence;
}

bool add_rule(IBuilderConfig& config, const char* call, const char* nodes, DataType type,
              std::optional<DType> network::PrecisionRule::*aspect) noexcept {
  auto& self = static_cast<Config&>(config);
  return attempt(self.log(), call, [&] {
    network::PrecisionRule rule{required(nodes, "the pattern")};
    rule.*aspect = to_dtype(type);
    self.precision().rules.push_back(std::move(rule));
  });
}

}  // namespace

Commission commission_of(Network& network, Config& config) {
  Commission commission{.options = config.options()};
  network::BuildOptions& options = commission.options;
  commission.network = network.draft()->finished(options);
  seal_plugins(commission.network, options);
  STOKER_CHECK(!network.is_strongly_typed() || !(options.fp16 || options.bf16 || options.int8 || options.fp8),
               "a strongly typed network keeps its own types, so kFP16, kBF16, kINT8 and kFP8 cannot be set");
  STOKER_CHECK(!network.is_strongly_typed() || options.precision_rules.empty(),
               "a strongly typed network keeps its own types, so no layer's precision can be set");
  options =
      accuracy::calibrated(commission.network, options, evidence_of(config.precision(), commission.network, options),
                           config.placement(), config.log());
  return commission;
}

HostTensor to_tensor(const HostArray& array, std::optional<DType> wanted) {
  const DType given = to_dtype(array.type);
  const DType dtype = wanted.value_or(given);
  STOKER_CHECK(is_real(given) == is_real(dtype), "'{}' is {}, but the array for it is {}", array.name,
               info(dtype).label, info(given).label);
  const Extents shape = to_extents(array.dims);
  std::vector<std::byte> data(element_count(shape) * size_of(dtype));
  if (!data.empty())
    convertElements(array.type, required(array.data, "an array's data"), to_data_type(dtype), data.data(),
                    element_count(shape));
  return {dtype, shape, Bytes::adopt(std::move(data))};
}

std::span<const HostArray> arrays_of(const Sample& sample) {
  if (sample.nbArrays <= 0) return {};
  const std::span arrays(required(sample.arrays, "the list of arrays"), sample.nbArrays);
  for (const HostArray& array : arrays) required(array.name, "an array's name");
  return arrays;
}

accuracy::Tensors inputs_in(const Sample& sample, const network::Network& network) try {
  const std::span arrays = arrays_of(sample);
  std::vector<std::string_view> names;
  for (const HostArray& array : arrays) names.emplace_back(array.name);
  accuracy::Tensors inputs;
  for (const network::TensorId id : network.inputs) {
    const network::Tensor& input = network.tensors[id];
    const bool needs_no_name = arrays.size() == 1 && network.inputs.size() == 1;
    const size_t position = needs_no_name ? 0 : std::ranges::find(names, input.name) - names.begin();
    STOKER_CHECK(position < names.size(), "it has no array for input '{}'; its arrays are '{}'", input.name,
                 fmt::join(names, "', '"));
    inputs.push_back(to_tensor(arrays[position], input.dtype));
  }
  return inputs;
} catch (const Error& error) {
  fail("the sample '{}' cannot be used: {}", text_or_empty(sample.name), error.what());
}

bool Config::setCalibrationProfile(const IOptimizationProfile* profile) noexcept {
  return attempt(log_, __func__, [&] {
    precision_.calibration_profile = static_cast<const Profile*>(required(profile, "the profile"))->shared_from_this();
  });
}

}  // namespace stoker::api

namespace stoker {

bool setLayerPrecision(nvinfer1::IBuilderConfig& config, const char* nodes, nvinfer1::DataType type) noexcept {
  return api::add_rule(config, __func__, nodes, type, &network::PrecisionRule::compute);
}

bool setLayerOutputType(nvinfer1::IBuilderConfig& config, const char* nodes, nvinfer1::DataType type) noexcept {
  return api::add_rule(config, __func__, nodes, type, &network::PrecisionRule::output);
}

void setSamples(nvinfer1::IBuilderConfig& config, ISamples* samples) noexcept {
  static_cast<api::Config&>(config).precision().samples = samples;
}

bool setCalibrationMethod(nvinfer1::IBuilderConfig& config, CalibrationMethod method, double percentile) noexcept {
  using accuracy::Method;
  constexpr std::array kMethods{Method::min_max, Method::percentile, Method::entropy};
  auto& self = static_cast<api::Config&>(config);
  return api::attempt(self.log(), __func__, [&] {
    const Method chosen = api::item_at(kMethods, static_cast<int>(method), "calibration method");
    self.precision().calibration.percentile = api::checked_percentile(percentile);
    self.precision().calibration.method = chosen;
  });
}

bool setCalibrationTolerance(nvinfer1::IBuilderConfig& config, double tolerance) noexcept {
  auto& self = static_cast<api::Config&>(config);
  return api::attempt(self.log(), __func__, [&] {
    STOKER_CHECK(tolerance > 0, "the calibration tolerance must be above 0, but it is {}", tolerance);
    self.precision().calibration.tolerance = tolerance;
  });
}

}  // namespace stoker
