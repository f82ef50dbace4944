#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <vector>

#include "base/error.h"

namespace stoker::os {
namespace {

namespace fs = std::filesystem;

/// Closes the file. On failure, errno has the cause.
bool write_and_close(std::FILE* file, std::span<const std::byte> content, Durability durability) {
  if (file == nullptr) return false;
  const bool written = (content.empty() || std::fwrite(content.data(), content.size(), 1, file) == 1) &&
                       std::fflush(file) == 0 && (durability == Durability::unsynced || fsync(fileno(file)) == 0);
  return std::fclose(file) == 0 && written;
}

[[noreturn]] void fail_to_write(const std::string& path, int cause) {
  fail("cannot write '{}': {}", path, std::generic_category().message(cause));
}

}  // namespace

void replace_file(const std::string& path, std::span<const std::byte> content, Durability durability) {
  std::error_code error;
  const fs::file_status old = fs::status(path, error);
  // A rename would put a plain file in the place of a device or a pipe.
  if (fs::is_other(old)) {
    if (!write_and_close(std::fopen(path.c_str(), "we"), content, Durability::unsynced)) fail_to_write(path, errno);
    return;
  }
  const fs::path target = fs::weakly_canonical(path, error);
  if (error) fail_to_write(path, error.value());
  fs::create_directories(target.parent_path(), error);

  // Process numbers would not do for the name: containers that share a folder have the same ones.
  const fs::path draft = target.parent_path() / fmt::format(".stoker-{:08x}.part", std::random_device()());
  std::FILE* file = std::fopen(draft.c_str(), "wxe");
  if (file == nullptr) fail_to_write(path, errno);
  if (fs::is_regular_file(old)) fs::permissions(draft, old.permissions(), error);
  if (write_and_close(file, content, durability) && std::rename(draft.c_str(), target.c_str()) == 0) return;
  const int cause = errno;
  fs::remove(draft, error);
  fail_to_write(path, cause);
}

void require_private_folder(const std::string& path) {
  std::error_code ignored;
  fs::create_directories(fs::path(path).parent_path(), ignored);
  mkdir(path.c_str(), S_IRWXU);
  struct stat status {};
  STOKER_CHECK(stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode), "cannot make the folder '{}'", path);
  STOKER_CHECK((status.st_uid == geteuid() || status.st_uid == 0) && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0,
               "other users can write to '{}'", path);
}

void mark_used(const std::string& path) { utimensat(AT_FDCWD, path.c_str(), nullptr, 0); }

void trim_folder(const std::string& path, uint64_t most_bytes) {
  struct File {
    std::pair<time_t, long> used;
    uint64_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  std::error_code error;  // others may be trimming too
  for (fs::directory_iterator entry(path, error); entry != fs::directory_iterator(); entry.increment(error))
    if (struct stat status{}; lstat(entry->path().c_str(), &status) == 0 && S_ISREG(status.st_mode))
      files.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, uint64_t(status.st_size), entry->path()});
  std::ranges::sort(files, std::greater(), &File::used);
  for (uint64_t total = 0; const File& file : files)
    if (total += file.bytes; total > most_bytes) fs::remove(file.path, error);
}

}  // namespace stoker::os
