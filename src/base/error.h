#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace stoker {

/// A failure that the user can read: what was being done, what was expected and what was found.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace stoker

/// Throws an Error unless the condition holds. The message's arguments are evaluated only on failure.
#define STOKER_CHECK(condition, ...) ((condition) ? void() : ::stoker::fail(__VA_ARGS__))
