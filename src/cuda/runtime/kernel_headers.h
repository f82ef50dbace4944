// The files of cuda/kernels, and the two of ir that they include, as they were when the library was built.
#pragma once

#include <string_view>
#include <vector>

namespace stoker::cuda {

struct KernelHeader {
  const char* name;  ///< The path under src.
  const char* text;
};

/// Directly or through others, each once.
std::vector<const KernelHeader*> headers_included_by(std::string_view source);

}  // namespace stoker::cuda
