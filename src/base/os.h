#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/bytes.h"

namespace stoker::os {

/// Maps a file read-only. The error names the path and the cause.
Bytes map_file(const std::string& path);

std::optional<std::string> environment(const char* name);

/// Calls `work` for each of 0..count-1 on all cores, then rethrows the first exception.
void parallel_for(int64_t count, const std::function<void(int64_t)>& work);

}  // namespace stoker::os
