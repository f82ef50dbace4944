#include "support/files.h"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "support/failure.h"

namespace command {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

std::string read_file(const std::string& path) {
  std::error_code error;
  const auto size = std::filesystem::file_size(path, error);
  if (error) fail("cannot read '{}': {}", path, error.message());
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes)))
    fail("cannot read '{}': {}", path, last_error());
  return bytes;
}

void write_file(const std::string& path, std::string_view bytes) {
  if (!std::ofstream(path, std::ios::binary).write(bytes.data(), std::ssize(bytes)).flush())
    fail("cannot write '{}': {}", path, last_error());
}

}  // namespace command
