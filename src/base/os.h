#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "base/bytes.h"

namespace stoker::os {

/// Maps a file read-only. The error names the path and the cause.
Bytes map_file(const std::string& path);

/// Zeroed whole pages, huge where the system allows: far quicker to fill than the heap, for hundreds of megabytes.
std::shared_ptr<std::byte> allocate_pages(size_t bytes);

std::optional<std::string> environment(const char* name);

/// Calls `work` for each of 0..count-1 on all cores, then rethrows the first exception.
void parallel_for(int64_t count, const std::function<void(int64_t)>& work);

/// A library opened at run time. It stays loaded until the process ends.
class SharedLibrary {
 public:
  /// A name with no slash is looked up on the loader's path. The error is the loader's.
  explicit SharedLibrary(const std::string& path);

  /// Null if there is no such symbol.
  void* symbol(const char* name) const;
  bool operator==(const SharedLibrary&) const = default;

 private:
  void* handle_;
};

/// The folder of the library or program that holds this code.
std::string folder_holding(const void* code);
/// The folder of the library or program that holds Stoker's code.
std::string own_folder();

/// Whether the machine has a graphics or compute card of this PCI vendor, with or without a driver.
bool has_display_controller(int vendor);

}  // namespace stoker::os
