#include "cuda/runtime/disk_cache.h"

#include <string>

#include "base/error.h"
#include "base/os.h"

namespace stoker::cuda::disk_cache {
namespace {

constexpr size_t kChecksumBytes = 32;

std::string path_of(const Hash& key) { return folder() + "/" + key.hex(); }

std::string checksum(const Hash& key, const Bytes& content) { return combine(key, hash_of(content.span())).hex(); }

}  // namespace

std::string folder() {
  if (const auto root = os::environment("STOKER_CACHE_DIR")) return *root + "/kernels";
  if (const auto root = os::environment("XDG_CACHE_HOME")) return *root + "/stoker/kernels";
  if (const auto root = os::environment("HOME")) return *root + "/.cache/stoker/kernels";
  fail("there is no folder for the kernel cache");
}

std::optional<Bytes> find(const Hash& key) {
  try {
    const Bytes file = os::map_file(path_of(key));
    const Bytes stated = file.slice(0, kChecksumBytes);
    const Bytes content = Bytes::copy(file.data() + kChecksumBytes, file.size() - kChecksumBytes);
    if (stated.text() == checksum(key, content)) return content;
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void insert(const Hash& key, const Bytes& content) {
  const std::string file = checksum(key, content).append(content.text());
  try {
    os::replace_file(path_of(key), std::as_bytes(std::span(file)));
  } catch (const Error&) {
    return;  // The kernel will be compiled again.
  }
}

}  // namespace stoker::cuda::disk_cache
