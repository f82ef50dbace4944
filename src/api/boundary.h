// Where the library meets its caller: failures become messages to the logger.
#pragma once

#include <exception>
#include <span>
#include <type_traits>
#include <utility>

#include "api/channel.h"
#include "base/error.h"
#include "base/log.h"
#include "stoker/callbacks.h"

namespace stoker::api {

/// A Log that writes to the logger for as long as the logger lives.
Log log_to(nvinfer1::ILogger& logger);

/// Logs the exception that is being handled.
void report_failure(const Log& log, const char* call) noexcept;

/// Returns what `body` does, or `failed` if it throws.
template <class Body>
std::invoke_result_t<Body> guard(const Log& log, const char* call, std::invoke_result_t<Body> failed,
                                 Body&& body) noexcept {
  try {
    return body();
  } catch (...) {
    report_failure(log, call);
    return failed;
  }
}

/// Returns whether `body` finished.
template <class Body>
bool attempt(const Log& log, const char* call, Body&& body) noexcept {
  return guard(log, call, false, [&] {
    body();
    return true;
  });
}

/// Returns a new T for the caller to delete, or null.
template <class T, class... Args>
T* create(const Log& log, const char* call, Args&&... args) noexcept {
  return guard(log, call, nullptr, [&] { return new T(std::forward<Args>(args)...); });
}

/// For the free functions, which start from a logger. T is made from the arguments and then its Channel, or its Log.
template <class T, class... Args>
T* create_with(nvinfer1::ILogger& logger, Args&... args) noexcept {
  try {
    if constexpr (std::is_constructible_v<T, Args&..., Channel>)
      return new T(args..., Channel(logger));
    else
      return new T(args..., log_to(logger));
  } catch (const std::exception& failure) {
    logger.log(nvinfer1::ILogger::Severity::kERROR, failure.what());
    return nullptr;
  }
}

template <class T>
T* required(T* pointer, const char* what) {
  STOKER_CHECK(pointer != nullptr, "{} is null", what);
  return pointer;
}

inline std::span<const std::byte> to_span(const void* blob, size_t size) {
  return {static_cast<const std::byte*>(size == 0 ? blob : required(blob, "the blob")), size};
}

inline const char* text_or_empty(const char* text) { return text == nullptr ? "" : text; }

template <class Container>
auto& item_at(Container&& items, int index, const char* what) {
  STOKER_CHECK(index >= 0 && index < std::ssize(items), "there is no {} {}: there are {}", what, index, items.size());
  return items[index];
}

}  // namespace stoker::api
