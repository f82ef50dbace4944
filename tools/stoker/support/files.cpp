#include "support/files.h"

#include <stoker.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "support/failure.h"

namespace command {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

struct LastMessage : nvinfer1::ILogger {
  void log(Severity /*severity*/, const char* message) noexcept override { text = message; }

  std::string text;
};

}  // namespace

std::string read_file(const std::string& path) {
  std::error_code error;
  const auto size = std::filesystem::file_size(path, error);
  if (error) fail("cannot read '{}': {}", path, error.message());
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes)))
    fail("cannot read '{}': {}", path, last_error());
  if (bytes.starts_with("version https://git-lfs"))
    fail("'{}' is a Git LFS pointer, not the data itself; fetch it with 'git lfs pull'", path);
  return bytes;
}

void write_file(const std::string& path, std::string_view bytes) {
  LastMessage cause;
  if (!stoker::saveBytes(bytes.data(), bytes.size(), path.c_str(), cause)) fail("{}", cause.text);
}

}  // namespace command
