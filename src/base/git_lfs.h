#pragma once

#include <string_view>

#include "base/error.h"

namespace stoker {

/// A clone that was made without Git LFS holds a few lines of text in the place of each large file.
inline void refuse_lfs_pointer(std::string_view content, std::string_view subject) {
  STOKER_CHECK(!content.starts_with("version https://git-lfs"),
               "{} is a Git LFS pointer, not the file itself; fetch that with 'git lfs pull'", subject);
}

}  // namespace stoker
