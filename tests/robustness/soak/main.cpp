// Uses Stoker as a server does, for long: `soak DEVICE [FRACTION]`. With a fraction below 1 it does that much of each
// part, and reports memory without judging it. The GPU's free memory counts, so nothing else may be using the GPU.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <future>
#include <random>
#include <thread>
#include <vector>

#include "models.h"

namespace soak {
namespace {

constexpr double kMebibyte = 1 << 20;
/// The driver takes memory in steps of 2 MiB, and the heap in smaller ones.
constexpr double kMostGrowth = 4 * kMebibyte;

template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  require(library && reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...) == 0, name);
}

class Soak {
 public:
  Soak(const std::string& device, double fraction)
      : device_(device), fraction_(fraction), dense_(Dense::build(device, 3)), counting_(Counting::build(device)) {
    std::printf("%s\n", dense_.device->getDescription());
    if (!on_gpu()) return;
    void* context = nullptr;
    call_driver("cuDevicePrimaryCtxRetain", &context, dense_.device->getOrdinal());
    call_driver("cuCtxSetCurrent", context);
  }

  bool on_gpu() const { return dense_.device->isGpu(); }

  /// There are more shapes than a context keeps graphs for, and each may come again at once.
  bool threads_stay_right() const {
    constexpr int kThreads = 8;
    const int runs = scaled(100'000) / kThreads;
    const auto serve = [&](unsigned seed) {
      Dense dense(dense_);
      Counting counting(counting_);
      std::minstd_rand random(seed);
      std::uniform_int_distribution extent(1, 12);
      for (int run = 0, rows = 8, columns = 8; run < runs; ++run) {
        dense.check(rows, columns, random());
        if (random() % 2 == 0) rows = extent(random), columns = extent(random);
        if (run % 16 == 0) counting.check(1 + run % 500);
      }
    };
    std::vector<std::jthread> threads;
    for (int thread = 1; thread <= kThreads; ++thread) threads.emplace_back(serve, thread);
    threads.clear();
    std::printf("%d runs on %d threads: all right\n", runs * kThreads, kThreads);
    return true;
  }

  /// A call that waited for the whole device would wait for a stream that is held until the runs are over.
  bool runs_pass_a_held_stream() const {
    Dense dense(dense_);
    Counting counting(counting_);
    const auto held = owned(dense_.device->createStream());
    const auto pinned = owned(dense_.device->allocatePinned(sizeof(uint32_t)));
    volatile uint32_t& released = *static_cast<uint32_t*>(pinned->data());
    released = 0;
    call_driver("cuStreamWaitValue32_v2", held->get(), pinned->data(), 1U, 0U);

    auto runs = std::async(std::launch::async, [&] {
      for (int run = 0; run < 600; ++run) dense.check(1 + run / 60, 1 + run / 3 % 20, run);
      for (int64_t count = 1; count < 1'000'000; count *= 3) counting.check(count);
    });
    const bool passed = runs.wait_for(std::chrono::seconds(3)) == std::future_status::ready;
    released = 1;
    runs.get();
    std::printf("runs beside a held stream: %s\n", passed ? "none waits for it" : "ONE WAITS FOR IT");
    return held->synchronize() && passed;
  }

  bool flat_over_runs() const {
    Dense dense(dense_);
    return is_flat("runs", 1'000'000, [&](int run) { run % 1000 == 0 ? dense.check(4, 4, run) : dense.repeat(); });
  }

  /// Each runs twice, so that it is recorded. They come in a mixed order, so that the large ones come early too.
  bool flat_over_shapes() const {
    constexpr int kShapes = Dense::kMostExtent * Dense::kMostExtent;
    Dense dense(dense_);
    return is_flat("distinct shapes", kShapes, [&](int number) {
      const int shape = number * 7919 % kShapes;
      dense.check(1 + shape / Dense::kMostExtent, 1 + shape % Dense::kMostExtent, number);
      dense.repeat();
      dense.wait();
    });
  }

  bool flat_over_cycles() const {
    return is_flat("cycles of build, load and destroy", 200, [&](int cycle) {
      const Loaded loaded = Dense::build(device_, cycle % 10 == 0 ? 1 : 0);
      Dense dense(loaded);
      for (int run = 0; run < 3; ++run) dense.check(8, 8, run);
    });
  }

 private:
  int scaled(int count) const { return std::max(static_cast<int>(count * fraction_), 1); }

  /// On the host and on the GPU.
  std::pair<double, double> bytes_in_use() const {
    double pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;  // the second is the resident ones
    size_t free = 0;
    size_t total = 0;
    if (on_gpu()) call_driver("cuMemGetInfo_v2", &free, &total);
    return {pages * getpagesize(), static_cast<double>(total - free)};
  }

  /// Caches may fill during the first fifth.
  bool is_flat(const char* what, int full_count, const std::function<void(int)>& step) const {
    const int count = scaled(full_count);
    const auto start = std::chrono::steady_clock::now();
    std::pair<double, double> before;
    for (int number = 0; number < count; ++number) {
      if (number == count / 5) before = bytes_in_use();
      step(number);
    }
    const auto [host, gpu] = bytes_in_use();
    const bool flat = std::max(host - before.first, gpu - before.second) <= kMostGrowth;
    std::printf("%d %s in %.1f s: host %+.2f MiB, GPU %+.2f MiB%s\n", count, what,
                std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
                (host - before.first) / kMebibyte, (gpu - before.second) / kMebibyte, flat ? "" : ": IT GROWS");
    return flat || fraction_ < 1;
  }

  std::string device_;
  double fraction_;
  Loaded dense_, counting_;
};

}  // namespace
}  // namespace soak

int main(int argc, char** argv) {
  soak::require(argc == 2 || argc == 3, "the arguments are DEVICE [FRACTION]");
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const soak::Soak soak(argv[1], argc == 3 ? std::stod(argv[2]) : 1);
  const bool results[]{soak.threads_stay_right(), !soak.on_gpu() || soak.runs_pass_a_held_stream(),
                       soak.flat_over_runs(), soak.flat_over_shapes(), soak.flat_over_cycles()};
  return std::ranges::count(results, false) == 0 ? 0 : 1;
}
