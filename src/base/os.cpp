#include "base/os.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "base/error.h"

namespace stoker::os {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

/// A clause for a message; empty if the system does not say.
std::string free_memory() {
  std::ifstream table("/proc/meminfo");
  uint64_t kibibytes = 0;
  for (std::string word; table >> word;)
    if (word == "MemAvailable:" && table >> kibibytes) return fmt::format(", with {} bytes free", kibibytes << 10);
  return "";
}

}  // namespace

Bytes map_file(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  STOKER_CHECK(file >= 0, "cannot open '{}': {}", path, last_error());
  const std::shared_ptr<void> closer(nullptr, [file](void*) { close(file); });
  struct stat status {};
  STOKER_CHECK(fstat(file, &status) == 0, "cannot read '{}': {}", path, last_error());
  STOKER_CHECK(S_ISREG(status.st_mode), "cannot read '{}': it is not a regular file", path);
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  STOKER_CHECK(data != MAP_FAILED, "cannot map '{}': {}", path, last_error());
  return {std::shared_ptr<void>(data, [size](void* mapping) { munmap(mapping, size); }),
          {static_cast<const std::byte*>(data), size}};
}

std::shared_ptr<std::byte> allocate_pages(size_t bytes) {
  if (bytes == 0) return nullptr;
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) {
    const std::string cause = last_error();
    fail("cannot allocate {} bytes of host memory{}: {}", bytes, free_memory(), cause);
  }
  madvise(data, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(data), [bytes](std::byte* pages) { munmap(pages, bytes); }};
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

void parallel_for(int64_t count, const std::function<void(int64_t)>& work) {
  std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic) if (count > 1)
  for (int64_t item = 0; item < count; ++item) {
    try {
      work(item);
    } catch (...) {
#pragma omp critical
      if (!failure) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

SharedLibrary::SharedLibrary(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
  STOKER_CHECK(handle_ != nullptr, "{}", dlerror());
}

void* SharedLibrary::symbol(const char* name) const { return dlsym(handle_, name); }

std::string folder_holding(const void* code) {
  Dl_info holder{};
  STOKER_CHECK(dladdr(code, &holder) != 0, "cannot find the file that a library was loaded from");
  return std::filesystem::absolute(holder.dli_fname).parent_path();
}

std::string own_folder() { return folder_holding(reinterpret_cast<void*>(&own_folder)); }

bool has_display_controller(int vendor) {
  constexpr int kDisplayClass = 0x03;
  const auto read_number = [](const std::filesystem::path& path) {
    int number = 0;
    std::ifstream(path) >> std::hex >> number;
    return number;
  };
  std::error_code no_bus;
  for (const auto& card : std::filesystem::directory_iterator("/sys/bus/pci/devices", no_bus))
    if (read_number(card.path() / "vendor") == vendor && read_number(card.path() / "class") >> 16 == kDisplayClass)
      return true;
  return false;
}

}  // namespace stoker::os
