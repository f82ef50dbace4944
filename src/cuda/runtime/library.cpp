#include "cuda/runtime/library.h"

#include <fmt/format.h>

#include <filesystem>
#include <sstream>

#include "cuda/runtime/driver.h"

namespace stoker::cuda {
namespace {

/// An empty folder stands for the loader's own path.
std::vector<std::filesystem::path> search_path() {
  std::vector<std::filesystem::path> folders;
  std::istringstream chosen(os::environment("STOKER_CUDA_LIBRARY_PATH").value_or(""));
  for (std::string folder; std::getline(chosen, folder, ':');) folders.emplace_back(folder);
  const auto add_wheels = [&](const char* site) {
    for (const char* wheel : {"cu13", "cuda_nvrtc", "cublas", "cudnn"})
      folders.emplace_back(fmt::format("{}/{}/nvidia/{}/lib", os::own_folder(), site, wheel));
  };
  add_wheels("../..");  // Those installed with Stoker's wheel come first, as PyTorch will need the same copies.
  folders.emplace_back();
  add_wheels("cuda");
  add_wheels("../lib/cuda");  // For a program that Stoker is linked into.
  folders.emplace_back(os::environment("CUDA_HOME").value_or("/usr/local/cuda") + "/lib64");
  return folders;
}

}  // namespace

os::SharedLibrary open_library(const std::vector<std::string>& files) {
  std::string cause = "it is not on the loader's path or in STOKER_CUDA_LIBRARY_PATH";
  for (const auto& folder : search_path()) {
    for (const std::string& file : files) {
      try {
        return os::SharedLibrary(folder / file);
      } catch (const Error& error) {
        if (std::error_code absent; !folder.empty() && exists(folder / file, absent)) cause = error.what();
      }
    }
  }
  fail("cannot load {}: {}", fmt::join(files, " or "), cause);
}

std::vector<std::string> versions_for_driver(const std::string& stem) {
  const std::optional<int> version = driver_version();
  if (version && *version < 13000) return {stem + ".12"};
  return {stem + ".13", stem + ".12"};
}

}  // namespace stoker::cuda
