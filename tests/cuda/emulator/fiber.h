#pragma once

#include <csetjmp>
#include <memory>

namespace stoker::emulator {

/// A stack of its own, on which `body` runs a piece at a time. When it has returned, the next `resume` starts it again.
class Fiber {
 public:
  explicit Fiber(void (*body)());
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  void resume();
  /// Called on the fiber: returns from `resume`.
  void suspend();

 private:
  [[noreturn]] static void enter();

  void (*body_)();
  std::shared_ptr<void> stack_;
  std::jmp_buf inside_;
  std::jmp_buf outside_;
};

}  // namespace stoker::emulator
