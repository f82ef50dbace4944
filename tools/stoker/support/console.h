#pragma once

#include <NvInfer.h>
#include <fmt/core.h>

#include <mutex>
#include <string>
#include <string_view>
#include <utility>

namespace command {

/// Prints timestamped lines, and on a terminal keeps a progress bar below them.
class Console final : public nvinfer1::ILogger, public nvinfer1::IProgressMonitor {
 public:
  Console();

  void set_verbose(bool verbose) { verbose_ = verbose; }

  template <class... Args>
  void info(fmt::format_string<Args...> message, Args&&... args) {
    log(Severity::kINFO, fmt::format(message, std::forward<Args>(args)...).c_str());
  }
  template <class... Args>
  void warn(fmt::format_string<Args...> message, Args&&... args) {
    log(Severity::kWARNING, fmt::format(message, std::forward<Args>(args)...).c_str());
  }

  void log(Severity severity, const char* message) noexcept override;
  void phaseStart(const char* phase, const char* parent, int32_t steps) noexcept override;
  bool stepComplete(const char* phase, int32_t step) noexcept override;
  void phaseFinish(const char* phase) noexcept override;

 private:
  void erase_bar() const;
  void draw_bar() const;

  std::mutex mutex_;
  bool on_terminal_;
  bool verbose_ = false;
  const char* phase_ = nullptr;
  int done_ = 0;
  int steps_ = 0;
};

}  // namespace command
