// Leaving Python for a long call, and coming back into it from the library.
//
// No exception may pass through the library. One that a callback raises is kept, and raised by the long call that led
// to it. Where there is none, as on the library's own threads, it goes to sys.unraisablehook.
#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include "values.h"

namespace stoker::python {

class LongCall {
 public:
  LongCall() : outer_(std::exchange(current_, this)) {}
  LongCall(const LongCall&) = delete;
  LongCall& operator=(const LongCall&) = delete;
  ~LongCall() { current_ = outer_; }

  /// Takes the exception that is being handled.
  static void keep_exception(const char* callback) noexcept;
  static bool is_failing() { return current_ != nullptr && current_->failure_; }

  void raise_kept() {
    if (failure_) throw std::move(*failure_);
  }

 private:
  inline static thread_local LongCall* current_ = nullptr;
  LongCall* outer_;
  std::optional<nb::python_error> failure_;
};

template <class Body>
auto without_gil(Body&& body) {
  LongCall call;
  auto result = [&] {
    const nb::gil_scoped_release released;
    return body();
  }();
  call.raise_kept();
  return result;
}

/// Returns what `body` does with the GIL held, or `failed` if it throws.
template <class Result, class Body>
Result with_gil(const char* callback, Result failed, Body&& body) noexcept {
  const nb::gil_scoped_acquire held;
  if (!held) return failed;  // The interpreter is ending.
  try {
    return body();
  } catch (...) {
    LongCall::keep_exception(callback);
    return failed;
  }
}

/// Calls a method of the Python object that `self` is part of.
template <class Result, class Interface, class... Args>
Result ask(const Interface* self, const char* method, Result failed, const Args&... args) noexcept {
  return with_gil(method, failed, [&] { return nb::cast<Result>(nb::find(self).attr(method)(args...)); });
}

/// The same, for a method that has no result. False if it raised.
template <class Interface, class... Args>
bool tell(const Interface* self, const char* method, const Args&... args) noexcept {
  return with_gil(method, false, [&] { return nb::find(self).attr(method)(args...).is_valid(); });
}

}  // namespace stoker::python
