// Typed forms of machine.h's primitives, for the shims that emulate instructions.
#pragma once

#include "cuda/emulator/machine.h"

namespace stoker::emulator {

inline int lane() { return static_cast<int>(position().thread.x) % kWarp; }

template <class Ready>
void wait_until(const char* what, const Ready& ready) {
  wait_until([](const void* context) -> bool { return (*static_cast<const Ready*>(context))(); }, &ready, what);
}

/// An instruction that a whole warp or warpgroup executes as one. When all have arrived, one of them calls
/// `work(T* const* threads)`, which may read and write every thread's `mine`.
template <int kWidth = kWarp, class T, class Work>
void together(T& mine, const Work& work) {
  const auto call = [](void* const* all, const void* context) {
    for (int thread = 0; thread < kWidth; ++thread)
      if (all[thread] == nullptr) trap("thread %d of %d has exited before a collective instruction", thread, kWidth);
    (*static_cast<const Work*>(context))(reinterpret_cast<T* const*>(all));
  };
  meet(kWidth, ~0U, &mine, call, &work);
}

template <class T>
struct Lanes {
  T values[kWarp];

  const T& operator[](int lane) const { return values[lane]; }
};

/// What each lane of the warp passed. A lane that is masked or has exited gives bytes of 0xFF.
template <class T>
Lanes<T> exchange(const T& value, unsigned mask = ~0U) {
  struct Share {
    const T& value;
    Lanes<T>& result;
  };
  const auto share_out = [](void* const* all, const void*) {
    Lanes<T> lanes;
    __builtin_memset(&lanes, 0xFF, sizeof lanes);
    for (int lane = 0; lane < kWarp; ++lane)
      if (all[lane]) __builtin_memcpy(&lanes.values[lane], &static_cast<Share*>(all[lane])->value, sizeof(T));
    for (int lane = 0; lane < kWarp; ++lane)
      if (all[lane]) static_cast<Share*>(all[lane])->result = lanes;
  };
  Lanes<T> result;
  Share mine{value, result};
  meet(kWarp, mask, &mine, share_out, nullptr);
  return result;
}

/// Hidden state of the hardware, such as a queue of pending copies. It starts as zeros.
template <class T>
T& thread_state() {
  static char key;
  return *static_cast<T*>(thread_storage(&key, sizeof(T)));
}

template <class T>
T& block_state() {
  static char key;
  return *static_cast<T*>(block_storage(&key, sizeof(T)));
}

}  // namespace stoker::emulator
