#include "building/timing_cache.h"

#include <stoker.h>

#include <filesystem>

#include "support/failure.h"
#include "support/files.h"

namespace command {
namespace {

std::string content_of(const std::string& path) {
  return std::filesystem::is_regular_file(path) ? read_file(path) : "";
}

auto cache_of(const std::string& bytes, const nvinfer1::IBuilderConfig& config) {
  return owned(config.createTimingCache(bytes.data(), bytes.size()));
}

std::string bytes_of(const nvinfer1::ITimingCache& cache) {
  const auto file = owned(cache.serialize());
  return {static_cast<const char*>(file->data()), file->size()};
}

}  // namespace

void load_timing_cache(const std::string& path, nvinfer1::IBuilderConfig& config, Console& console) {
  const std::string bytes = content_of(path);
  const auto cache = cache_of(bytes, config);
  checked(config.setTimingCache(*cache, false));
  // It may be TensorRT's cache, or no cache at all, so it is not simply overwritten.
  const std::string nothing = bytes_of(*cache_of("", config));
  if (bytes.empty() || bytes == nothing || bytes_of(*cache) != nothing) return;
  std::string kept = path + ".old";
  while (std::filesystem::exists(kept)) kept += ".old";
  std::error_code error;  // another build may have moved it
  std::filesystem::rename(path, kept, error);
  if (!error) console.warn("What was in '{}' is now in '{}'.", path, kept);
}

bool save_timing_cache(const std::string& path, const nvinfer1::IBuilderConfig& config) {
  const auto cache = cache_of("", config);
  checked(cache->combine(*config.getTimingCache(), false) &&
          cache->combine(*cache_of(content_of(path), config), false));
  return stoker::save(*owned(cache->serialize()), path.c_str());
}

}  // namespace command
