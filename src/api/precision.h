// What a configuration says of precision beyond its flags, and the program's callbacks as the library's own sources.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "accuracy/calibration.h"
#include "stoker/precision.h"

namespace stoker::api {

class Config;
class Network;
class Profile;

struct PrecisionSettings {
  std::vector<network::PrecisionRule> rules;
  nvinfer1::IInt8Calibrator* calibrator = nullptr;
  std::shared_ptr<const Profile> calibration_profile;
  nvinfer1::QuantizationFlags quantization_flags = 0;
  ISamples* samples = nullptr;
  accuracy::Evidence calibration;  ///< Its settings only.
};

/// All that a build is asked to make.
struct Commission {
  network::Network network;
  network::BuildOptions options;  ///< With what the configuration's calibrator and samples show.
};

Commission commission_of(Network& network, Config& config);

/// Throws if one has no name.
std::span<const HostArray> arrays_of(const Sample& sample);
/// A copy of the sample's array for each input. Reals are converted to the input's real type, and integers likewise.
accuracy::Tensors inputs_in(const Sample& sample, const network::Network& network);
HostTensor to_tensor(const HostArray& array, std::optional<DType> wanted = {});

}  // namespace stoker::api
