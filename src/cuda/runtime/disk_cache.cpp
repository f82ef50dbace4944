#include "cuda/runtime/disk_cache.h"

#include <map>
#include <mutex>
#include <string>

#include "base/budget.h"
#include "base/error.h"
#include "base/files.h"
#include "base/os.h"

namespace stoker::cuda::disk_cache {
namespace {

constexpr size_t kChecksumBytes = 32;

/// Its entries are run as code, so a folder that others can write to is not used.
std::string private_folder() {
  std::string path = folder();
  os::require_private_folder(path);
  return path;
}

uint64_t most_bytes() { return budget_from_environment("STOKER_KERNEL_CACHE_MIB", 1024); }

/// Listing the folder is slow, so each time it frees an eighth of the limit, for this and later entries.
void make_room(const std::string& folder, uint64_t limit, uint64_t bytes) {
  static std::mutex mutex;
  static std::map<std::string, uint64_t> rooms;
  const std::scoped_lock lock(mutex);
  uint64_t& room = rooms[folder];
  if (room < bytes) {
    room = std::max(limit / 8, bytes);
    os::trim_folder(folder, limit - room);
  }
  room -= bytes;
}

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
    const std::string path = private_folder() + "/" + key.hex();
    const Bytes file = os::map_file(path);
    const Bytes stated = file.slice(0, kChecksumBytes);
    const Bytes content = Bytes::copy(file.data() + kChecksumBytes, file.size() - kChecksumBytes);
    if (stated.text() != checksum(key, content)) return std::nullopt;
    os::mark_used(path);
    return content;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void insert(const Hash& key, const Bytes& content) {
  const std::string file = checksum(key, content).append(content.text());
  const uint64_t limit = most_bytes();
  if (file.size() > limit) return;
  try {
    const std::string folder = private_folder();
    make_room(folder, limit, file.size());
    os::replace_file(folder + "/" + key.hex(), std::as_bytes(std::span(file)), os::Durability::unsynced);
  } catch (const Error&) {
    return;  // The kernel will be compiled again.
  }
}

}  // namespace stoker::cuda::disk_cache
