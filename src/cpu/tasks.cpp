#include "cpu/tasks.h"

#include <omp.h>

#include <algorithm>
#include <atomic>

#include "base/os.h"
#include "base/threads.h"

namespace stoker::cpu {

Range part_of(int64_t extent, int64_t parts, int64_t part, int64_t unit) {
  const int64_t units = ceil_div(extent, unit);
  const auto start = [&](int64_t k) {
    return std::min(extent, (units / parts * k + std::min(units % parts, k)) * unit);
  };
  return {start(part), start(part + 1) - start(part)};
}

int threads_for(double operations) {
  constexpr double kDoneBeforeAThreadWakes = 1 << 17;
  return operations < kDoneBeforeAThreadWakes ? 1 : os::thread_count();
}

int64_t tasks_for(double operations) {
  const int threads = threads_for(operations);
  constexpr double kWorthAStart = 1 << 21;
  return threads == 1 ? 1 : threads * static_cast<int64_t>(std::clamp(operations / kWorthAStart / threads, 2.0, 8.0));
}

void share_tasks(int64_t count, int threads, const std::function<void(int64_t)>& work) {
  if (threads == 1 || count <= 1) {
    for (int64_t task = 0; task < count; ++task) work(task);
    return;
  }
  struct alignas(kCacheLine) Progress {
    std::atomic<int64_t> taken;
  };
  std::vector<Progress> stretches(threads);
  os::parallel_for(threads, [&](int64_t /*any*/) {
    for (int turn = 0; turn < threads; ++turn) {
      const int owner = (omp_get_thread_num() + turn) % threads;
      const Range tasks = part_of(count, threads, owner);
      std::atomic<int64_t>& taken = stretches[owner].taken;
      for (int64_t task = taken++; task < tasks.count; task = taken++) work(tasks.first + task);
    }
  });
}

}  // namespace stoker::cpu
