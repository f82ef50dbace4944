#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>
#include <utility>

namespace stoker {

enum class Severity { error = 1, warning, info, verbose };

/// Where messages go. A default Log drops them.
class Log {
 public:
  using Sink = std::function<void(Severity, const std::string&)>;

  Log() = default;
  explicit Log(Sink sink) : sink_(std::move(sink)) {}

  template <class... Args>
  void operator()(Severity severity, fmt::format_string<Args...> message, Args&&... args) const {
    if (sink_) sink_(severity, fmt::format(message, std::forward<Args>(args)...));
  }

 private:
  Sink sink_;
};

}  // namespace stoker
