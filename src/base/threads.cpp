#include "base/threads.h"

#include <omp.h>
#include <pthread.h>

#include <algorithm>

namespace stoker::os {
namespace {

// A child inherits the pool but not its threads, and would wait for them for ever. Both sides start a new one instead.
[[gnu::constructor]] void survive_forks() {
  pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
}

}  // namespace

int thread_count() { return omp_get_max_threads(); }

ThreadLimit::ThreadLimit(int most) { omp_set_num_threads(std::min(most, before_)); }

ThreadLimit::~ThreadLimit() { omp_set_num_threads(before_); }

}  // namespace stoker::os
