// The pool of threads behind os::parallel_for and the CPU device.
#pragma once

namespace stoker::os {

/// How many threads the calling thread's parallel work is shared among.
int thread_count();

/// Caps that number while it lives.
class ThreadLimit {
 public:
  explicit ThreadLimit(int most);
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit();

 private:
  int before_ = thread_count();
};

}  // namespace stoker::os
