// A ucontext only opens the stack. Switches use _longjmp, which makes no system call.
#include "cuda/emulator/fiber.h"

#include <ucontext.h>

#include "base/os.h"
#include "cuda/emulator/guarded_memory.h"

namespace stoker::emulator {
namespace {

constexpr size_t kStackBytes = 512 << 10;

/// The C library's own. The fortified one refuses to change stacks, and AddressSanitizer's makes a system call.
const auto kJump = reinterpret_cast<void (*)(std::jmp_buf, int)>(os::SharedLibrary("libc.so.6").symbol("_longjmp"));

thread_local Fiber* entering = nullptr;
thread_local size_t fibers_made = 0;

}  // namespace

Fiber::Fiber(void (*body)()) : body_(body), stack_(allocate_guarded(kStackBytes, 16)) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stack_.get();
  context.uc_stack.ss_size = kStackBytes - fibers_made++ % 64 * 576;  // Staggered, or all would share their cache sets.
  makecontext(&context, enter, 0);
  entering = this;
  if (_setjmp(outside_) == 0) setcontext(&context);
}

void Fiber::enter() {
  for (Fiber* self = entering;; self->body_()) self->suspend();
}

void Fiber::resume() {
  if (_setjmp(outside_) == 0) kJump(inside_, 1);
}

void Fiber::suspend() {
  if (_setjmp(inside_) == 0) kJump(outside_, 1);
}

}  // namespace stoker::emulator
