// What a build calibrates on: TensorRT's calibrators, and Stoker's samples.
#include <nanobind/stl/tuple.h>

#include <string>
#include <tuple>
#include <vector>

#include "module.h"
#include "stoker.h"

namespace stoker::python {

using namespace nvinfer1;

namespace {

/// Stands for every kind of calibrator: get_algorithm tells them apart.
class Calibrator : public IInt8LegacyCalibrator {
  CalibrationAlgoType getAlgorithm() noexcept override {
    return ask(self(), "get_algorithm", CalibrationAlgoType::kENTROPY_CALIBRATION_2);
  }
  int32_t getBatchSize() const noexcept override { return ask(self(), "get_batch_size", 1); }

  bool getBatch(void* bindings[], const char* names[], int32_t count) noexcept override {
    return with_gil("get_batch", false, [&] {
      const nb::object batch = nb::find(self()).attr("get_batch")(std::vector<std::string>(names, names + count));
      if (batch.is_none() || nb::len(batch) == 0) return false;
      const auto addresses = nb::cast<std::vector<Address>>(batch);
      if (std::ssize(addresses) != count) nb::raise("it gave %zu addresses for %d inputs", addresses.size(), count);
      for (int32_t index = 0; index < count; ++index) bindings[index] = addresses[index].value;
      return true;
    });
  }

  const void* readCalibrationCache(size_t& length) noexcept override {
    cache_ = with_gil("read_calibration_cache", std::string(), [&] {
      const nb::object cache = nb::find(self()).attr("read_calibration_cache")();
      if (cache.is_none()) return std::string();
      Buffer bytes;
      if (!read(cache, bytes)) throw nb::cast_error();
      return std::string(static_cast<const char*>(bytes.data()), bytes.size());
    });
    length = cache_.size();
    return cache_.empty() ? nullptr : cache_.data();
  }

  void writeCalibrationCache(const void* cache, size_t length) noexcept override {
    if (LongCall::is_failing()) return;  // A get_batch that raised has cut the calibration short.
    with_gil("write_calibration_cache", false,
             [&] { return tell(self(), "write_calibration_cache", nb::bytes(cache, length)); });
  }

  double getQuantile() const noexcept override { return ask(self(), "get_quantile", 1.0); }
  // The library never calls these.
  double getRegressionCutoff() const noexcept override { return 1; }
  const void* readHistogramCache(size_t& /*length*/) noexcept override { return nullptr; }
  void writeHistogramCache(const void* /*cache*/, size_t /*length*/) noexcept override {}

  const IInt8Calibrator* self() const { return this; }

  std::string cache_;
};

/// An input's name, type, shape and address.
using Input = std::tuple<std::string, DataType, Dims, Address>;

class Samples : public ISamples {
 public:
  explicit Samples(std::vector<std::vector<Input>> samples) : samples_(std::move(samples)) {}

  int32_t getNbSamples() const noexcept override { return static_cast<int32_t>(samples_.size()); }

  const Sample* getSample(int32_t index) noexcept override {
    arrays_.clear();
    for (const auto& [name, type, dims, address] : samples_[index])
      arrays_.push_back({name.c_str(), type, dims, address.value});
    name_ = "sample " + std::to_string(index);
    current_ = {name_.c_str(), arrays_.data(), static_cast<int32_t>(arrays_.size())};
    return &current_;
  }

 private:
  std::vector<std::vector<Input>> samples_;
  std::vector<HostArray> arrays_;
  std::string name_;
  Sample current_{};
};

void set_samples(IBuilderConfig& config, std::vector<std::vector<Input>> inputs, nb::handle owner) {
  auto* samples = new Samples(std::move(inputs));
  nb::keep_alive_cb(nb::find(config), samples, [](void* kept) noexcept { delete static_cast<Samples*>(kept); });
  nb::keep_alive_obj(nb::find(config), owner);
  setSamples(config, samples);
}

}  // namespace

void bind_calibration(nb::module_& module) {
  add_callback<IInt8Calibrator, Calibrator>(module, "IInt8Calibrator");
  class_of<IBuilderConfig>().def("_set_samples", set_samples);
}

}  // namespace stoker::python
