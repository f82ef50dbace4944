// NVIDIA's libraries are opened on first use, through declarations of Stoker's own, so the build needs no toolkit.
#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "base/os.h"

namespace stoker::cuda {

/// Opens the first of the files that is in any of the places which docs/gpu.md lists.
os::SharedLibrary open_library(const std::vector<std::string>& files);

/// `stem` with each major version of CUDA that the driver can run, newest first.
std::vector<std::string> versions_for_driver(const std::string& stem);

/// A library's function that returns a status, of which 0 is success.
template <class... Parameters>
class Entry {
 public:
  using Describe = std::string (*)(int status);

  Entry(const os::SharedLibrary& library, const char* name, Describe describe)
      : function_(reinterpret_cast<int (*)(Parameters...)>(library.symbol(name))), name_(name), describe_(describe) {}

  /// Throws unless the call succeeds.
  void operator()(Parameters... arguments) const {
    const int result = status(arguments...);
    STOKER_CHECK(result == 0, "{} failed: {}", name_, describe_(result));
  }

  int status(Parameters... arguments) const {
    STOKER_CHECK(function_ != nullptr, "the installed NVIDIA library is too old to have {}", name_);
    return function_(arguments...);
  }

 private:
  int (*function_)(Parameters...);
  const char* name_;
  Describe describe_;
};

/// Declares a member of a struct that has a `library` and a `describe`.
#define STOKER_ENTRY(name, ...) Entry<__VA_ARGS__> name{library, #name, describe};

}  // namespace stoker::cuda
