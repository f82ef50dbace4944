// Compiled kernels, kept between processes. The cache only saves time: only a wrong setting is an error.
#pragma once

#include <optional>
#include <string>

#include "base/bytes.h"
#include "base/hash.h"

namespace stoker::cuda::disk_cache {

/// Throws if the environment names none.
std::string folder();

/// Nothing if the entry is missing or damaged.
std::optional<Bytes> find(const Hash& key);
void insert(const Hash& key, const Bytes& content);

}  // namespace stoker::cuda::disk_cache
