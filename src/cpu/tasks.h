// How a kernel shares its work among threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace stoker::cpu {

constexpr int64_t kCacheLine = 64;  ///< In bytes.

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

struct Range {
  int64_t first = 0;
  int64_t count = 1;

  int64_t end() const { return first + count; }
};

/// One of `parts` ranges that cover 0..extent-1. They start at multiples of `unit`, and are as equal as that allows.
Range part_of(int64_t extent, int64_t parts, int64_t part, int64_t unit = 1);

/// How many threads are worth waking for this many operations on one element each.
int threads_for(double operations);

/// How many tasks to cut them into. Several for each thread even out the threads' speeds, but each costs a start.
int64_t tasks_for(double operations);

/// Calls `work` for each task. A thread starts on the same stretch of them in every kernel, where its cache is likely
/// to hold what the last kernel wrote, and then helps the others.
void share_tasks(int64_t count, int threads, const std::function<void(int64_t)>& work);

/// Aligned memory that grows to the most that was asked of it. A thread_local one spares each task an allocation.
class Scratch {
 public:
  /// What it held before is lost.
  template <class T>
  T* take(size_t count) {
    const size_t wanted = count * sizeof(T) / sizeof(CacheLine) + 1;
    if (wanted > lines_.size()) lines_ = std::vector<CacheLine>(wanted);
    return reinterpret_cast<T*>(lines_.data());
  }

 private:
  struct alignas(kCacheLine) CacheLine {
    std::byte bytes[kCacheLine];
  };

  std::vector<CacheLine> lines_;
};

}  // namespace stoker::cpu
