#include "support/console.h"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <ctime>

namespace command {

Console::Console() : on_terminal_(isatty(STDERR_FILENO) != 0) {}

void Console::log(Severity severity, const char* message) noexcept {
  if (severity == Severity::kVERBOSE && !verbose_) return;
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 32> time{};
  std::strftime(time.data(), time.size(), "%m/%d/%Y-%H:%M:%S", localtime_r(&now, &local));

  const std::lock_guard lock(mutex_);
  erase_bar();
  FILE* stream = severity <= Severity::kWARNING ? stderr : stdout;
  std::fprintf(stream, "[%s] [%c] %s\n", time.data(), "FEWIV"[static_cast<int>(severity)], message);
  std::fflush(stream);
  draw_bar();
}

void Console::phaseStart(const char* phase, const char* /*parent*/, int32_t steps) noexcept {
  const std::lock_guard lock(mutex_);
  if (on_terminal_ && steps > 0) phase_ = phase;
  done_ = 0;
  steps_ = steps;
  draw_bar();
}

bool Console::stepComplete(const char* /*phase*/, int32_t step) noexcept {
  const std::lock_guard lock(mutex_);
  done_ = step + 1;
  draw_bar();
  return true;
}

void Console::phaseFinish(const char* /*phase*/) noexcept {
  const std::lock_guard lock(mutex_);
  erase_bar();
  phase_ = nullptr;
}

void Console::erase_bar() const {
  if (phase_ != nullptr) std::fputs("\r\033[K", stderr);
}

void Console::draw_bar() const {
  static constexpr std::string_view kFull = "==============================";
  static constexpr int kWidth = kFull.size();
  if (phase_ == nullptr) return;
  std::fprintf(stderr, "\r%s [%-*.*s] %d/%d", phase_, kWidth, kWidth * done_ / steps_, kFull.data(), done_, steps_);
}

}  // namespace command
