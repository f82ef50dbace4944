#pragma once

#include <exception>
#include <functional>
#include <string>

namespace stoker {

/// What a look at one part of the installation found.
struct Finding {
  std::string name;
  bool needed = false;  ///< Whether this machine cannot build and run engines without it.
  std::string remedy;   ///< What to do if it does not work.
  bool works = false;
  std::string detail;  ///< What it is, or why it does not work.
  std::string folder;

  /// Completes the finding with what the check fills in, or throws.
  Finding after(const std::function<void(Finding&)>& check) && {
    try {
      check(*this);
      works = true;
    } catch (const std::exception& failure) {
      detail = failure.what();
    }
    return std::move(*this);
  }
};

}  // namespace stoker
