// A ucontext only opens the stack. Switches use _longjmp, which makes no system call, and whose fortified form refuses
// to change stacks.
#undef _FORTIFY_SOURCE

#include "cuda/emulator/fiber.h"

#include <ucontext.h>

#include "cuda/emulator/guarded_memory.h"

namespace stoker::emulator {
namespace {

constexpr size_t kStackBytes = 512 << 10;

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
  if (_setjmp(outside_) == 0) _longjmp(inside_, 1);
}

void Fiber::suspend() {
  if (_setjmp(inside_) == 0) _longjmp(outside_, 1);
}

}  // namespace stoker::emulator
