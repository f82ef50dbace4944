#include "data/sample_folder.h"

#include <algorithm>
#include <filesystem>
#include <optional>

#include "data/numpy.h"

namespace command {
namespace {

namespace fs = std::filesystem;

class SampleFiles final : public stoker::ISamples {
 public:
  SampleFiles(std::vector<std::string> paths, Console& console) : paths_(std::move(paths)), console_(console) {}

  int32_t getNbSamples() const noexcept override { return static_cast<int32_t>(paths_.size()); }

  const stoker::Sample* getSample(int32_t index) noexcept override {
    try {
      return &latest_.emplace(paths_[index], read_arrays(paths_[index])).get();
    } catch (const std::exception& failure) {
      console_.log(Console::Severity::kERROR, failure.what());
      return nullptr;
    }
  }

 private:
  std::vector<std::string> paths_;
  Console& console_;
  std::optional<HeldSample> latest_;
};

}  // namespace

HeldSample::HeldSample(std::string name, std::vector<NamedArray> arrays)
    : name_(std::move(name)), arrays_(std::move(arrays)) {
  for (const auto& [key, array] : arrays_)
    views_.push_back({key.c_str(), array.type, to_dims(array.shape), array.bytes.data()});
  sample_ = {name_.c_str(), views_.data(), static_cast<int32_t>(views_.size())};
}

std::unique_ptr<stoker::ISamples> open_samples(const std::string& path, Console& console) {
  if (fs::is_regular_file(path)) return std::make_unique<SampleFiles>(std::vector{path}, console);
  if (!fs::is_directory(path)) fail("there is no folder '{}'", path);
  std::vector<std::string> paths;
  for (const fs::path& file : fs::directory_iterator(path))
    if ((file.extension() == ".npz" || file.extension() == ".npy") && !file.filename().string().starts_with('.'))
      paths.push_back(file);
  if (paths.empty()) fail("the folder '{}' holds no .npz or .npy file", path);
  std::ranges::sort(paths);
  return std::make_unique<SampleFiles>(std::move(paths), console);
}

}  // namespace command
