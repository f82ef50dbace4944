#include "cpu/device.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/os.h"
#include "base/threads.h"
#include "cpu/isa.h"
#include "cpu/products/packed_weights.h"
#include "cpu/tactics.h"

namespace stoker::cpu {
namespace {

/// No tactic of the CPU has anything to compile ahead of time.
class CpuTactic : public plan::Tactic {
 public:
  using Loader = std::function<std::unique_ptr<plan::Kernel>(const ir::Group&)>;

  CpuTactic(const ir::Group& group, const char* name, Loader loader, bool last_resort)
      : group_(group), name_(name), loader_(std::move(loader)), last_resort_(last_resort) {}

  std::string name() const override { return name_; }
  bool last_resort() const override { return last_resort_; }
  std::unique_ptr<plan::Kernel> load(plan::Binaries& /*binaries*/) override { return loader_(group_); }

 private:
  const ir::Group& group_;
  const char* name_;
  Loader loader_;
  bool last_resort_;
};

class CpuDevice : public plan::Device {
 public:
  const ir::Target& target() const override { return target_; }
  std::string description() const override {
    return fmt::format("CPU, {} threads, {}", os::thread_count(), name(isa_));
  }

  plan::Tactics tactics(const ir::Group& group, const plan::TacticRequest& request) const override {
    plan::Tactics tactics;
    const auto offer = [&](const char* name, CpuTactic::Loader loader) {
      tactics.push_back(std::make_unique<CpuTactic>(group, name, std::move(loader), !tactics.empty()));
    };
    if (request.winograd && suits_winograd(group))
      offer("winograd", [store = packed_](const ir::Group& conv) { return load_winograd(conv, store); });
    if (suits_tiled_product(group))
      offer("tiled", [store = packed_](const ir::Group& product) { return load_tiled_product(product, store); });
    if (group.as<ir::FusedAttention>()) offer("tiled", load_tiled_attention);
    if (group.as<ir::RowSort>())
      offer("sort", load_row_sort);
    else if (group.as<ir::RowSuppression>())
      offer("suppression", load_suppression);
    else
      offer("interpreter", load_interpreted);
    return tactics;
  }

  plan::Memory allocate(size_t bytes) override {
    return callers_allocator() ? callers_allocator()(bytes) : os::allocate_pages(std::max<size_t>(bytes, 1));
  }
  void upload(void* to, const void* from, size_t bytes) override {
    if (bytes != 0) std::memcpy(to, from, bytes);
  }
  void download(void* to, const void* from, size_t bytes) override { upload(to, from, bytes); }
  void synchronize(plan::Stream /*stream*/) override {}
  void execute(const Work& work) override { work(nullptr); }

  /// The best of a few runs, or the only run of slow work.
  double time(const Work& work) override {
    constexpr int kMostRuns = 5;
    constexpr double kEnoughMilliseconds = 10;
    double best = INFINITY;
    double spent = 0;
    for (int run = 0; run < kMostRuns && spent < kEnoughMilliseconds; ++run) {
      const auto start = std::chrono::steady_clock::now();
      work(nullptr);
      const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
      best = std::min(best, elapsed.count());
      spent += elapsed.count();
    }
    return best;
  }

 private:
  ir::Target target_;
  Isa isa_ = usable_isa();
  std::shared_ptr<PackedWeights> packed_ = std::make_shared<PackedWeights>();
};

}  // namespace

std::shared_ptr<plan::Device> open_device() { return std::make_shared<CpuDevice>(); }

}  // namespace stoker::cpu
