// The two ways in which the command stops early.
#pragma once

#include <fmt/core.h>

#include <exception>
#include <memory>
#include <stdexcept>
#include <utility>

namespace command {

/// A call into the library failed, and the library has said why.
struct AlreadyReported : std::exception {};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw std::runtime_error(fmt::format(message, std::forward<Args>(args)...));
}

/// Passes on what a call into the library returned, unless that is null or false.
template <class Result>
Result checked(Result result) {
  if (!result) throw AlreadyReported();
  return result;
}

template <class T>
std::unique_ptr<T> owned(T* object) {
  return std::unique_ptr<T>(checked(object));
}

}  // namespace command
