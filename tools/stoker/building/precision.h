// The flags that allow, steer and calibrate low precision.
#pragma once

#include <stoker.h>

#include <map>
#include <memory>
#include <optional>
#include <string>

namespace CLI {
class App;
}

namespace command {

class Console;

struct PrecisionOptions {
  using Rules = std::map<std::string, nvinfer1::DataType>;

  bool fp16 = false, bf16 = false, int8 = false, fp8 = false, best = false;
  bool strongly_typed = false;
  Rules precisions, output_types;
  std::string constraints = "obey";
  std::string cache, samples;
  stoker::CalibrationMethod method = stoker::CalibrationMethod::kMINMAX;
  double percentile = 99.99;
  std::optional<double> tolerance;
};

void add_precision_flags(CLI::App& app, PrecisionOptions& options);

/// The flag that gives these rules, as one word of a shell.
std::string layer_precisions_flag(const PrecisionOptions::Rules& rules);

/// Applies the flags to a configuration, and holds what its builds read.
class PrecisionSetup {
 public:
  PrecisionSetup(const PrecisionOptions& options, nvinfer1::IBuilderConfig& config, Console& console);
  ~PrecisionSetup();

  /// Writes the cache, if a build has calibrated.
  void save_cache() const;

 private:
  class CacheFile;

  std::unique_ptr<CacheFile> cache_;
  std::unique_ptr<stoker::ISamples> samples_;
};

}  // namespace command
