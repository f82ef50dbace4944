// Checks and times every tactic that the GPU offers for some products:
//
//     bench_products [EFFORT] < bench/products/layers.txt
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <list>
#include <numeric>
#include <random>

#include "base/os.h"
#include "cuda/device.h"
#include "ir/element_type.h"
#include "layer.h"
#include "plan/work.h"
#include "support/groups.h"

namespace stoker::bench {
namespace {

constexpr int64_t kStretch = 1024;

/// The greatest error in each stretch of a result, relative to its size plus 1. NaN stays.
ir::Group comparison(const ir::Slot& result) {
  ir::Group group{.domain = {ir::ceil_div(result.count, kStretch)}};
  const ir::View found = test::add_tensor(group, result.dtype, {result.count});
  const ir::View wanted = test::add_tensor(group, result.dtype, {result.count});
  const auto error = [&](const ir::Expr& k) {
    const ir::Index at{ir::minimum(ir::index(0, group.domain[0]) * kStretch + k, result.count - 1)};
    const auto size = [](const ir::Expr& value) { return ir::apply(ir::Op::abs, {value}); };
    return size(group.at(found, at) - group.at(wanted, at)) / (size(group.at(wanted, at)) + ir::real(1));
  };
  test::add_output(group, DType::f32, ir::reduce(ir::Op::max, kStretch, error));
  return group;
}

/// A layer's tactics, and the plain kernels that check them.
class Contest {
 public:
  Contest(plan::Device& device, const std::string& line, int effort)
      : device_(device),
        layer_(line),
        body_(ir::with_call_inlined(layer_.group)),
        comparison_(comparison(result())),
        tactics_(device.tactics(layer_.group, {.effort = effort})),
        reference_(std::move(device.tactics(body_, {}).front())),
        comparer_(std::move(device.tactics(comparison_, {}).front())) {
    std::erase_if(tactics_, [](const auto& tactic) { return tactic->last_resort(); });
  }

  void list_tactics(std::vector<plan::Tactic*>& all) const {
    all.insert(all.end(), {reference_.get(), comparer_.get()});
    for (const auto& tactic : tactics_) all.push_back(tactic.get());
  }

  /// Whether every tactic that loads is right.
  bool run(plan::Binaries& binaries) {
    fmt::print("{}\n", layer_.text);
    const plan::Memory wanted = device_.allocate(result_bytes());
    std::vector<plan::Memory> memory;
    std::vector<void*> slots;
    for (const ir::Slot& slot : layer_.group.slots) {
      const double spread = slots.size() == 1 ? 1 / std::sqrt(layer_.depth()) : 1;
      slots.push_back(memory.emplace_back(random_tensor(slot, spread)).get());
    }
    const plan::Memory noise = random_tensor(result(), 100);
    launch(*reference_->load(binaries), slots);
    copy_result(wanted.get(), slots.back());

    const auto comparer = comparer_->load(binaries);
    bool right = true;
    for (const auto& tactic : tactics_) {
      fmt::print("  {:64}", tactic->name());
      std::fflush(stdout);
      const auto kernel = try_load(*tactic, binaries);
      if (!kernel) continue;
      copy_result(slots.back(), noise.get());
      const double seconds = time(*kernel, slots);
      const float error = greatest_error(*comparer, slots.back(), wanted.get());
      const bool close = error <= (result().dtype == DType::bf16 ? 1e-2 : 3e-3);
      fmt::print("{:9.2f} us {:5.0f} TFLOP/s {:5.0f} GB/s  error {:.1e}{}\n", seconds * 1e6,
                 work().flops / seconds / 1e12, work().bytes / seconds / 1e9, error, close ? "" : "  WRONG");
      right = right && close;
    }
    return right;
  }

 private:
  const ir::Slot& result() const { return layer_.group.slots.back(); }
  plan::Work work() const { return plan::work_of(layer_.group, {}); }
  size_t result_bytes() const { return *result().count.integer() * size_of(result().dtype); }

  /// Normal elements, which repeat after a prime number of them.
  plan::Memory random_tensor(const ir::Slot& slot, double spread) {
    const size_t bytes = *slot.count.integer() * size_of(slot.dtype);
    plan::Memory memory = device_.allocate(bytes);
    size_t filled = 0;
    ir::with_element_type(slot.dtype, [&]<class T>(T) {
      std::normal_distribution<float> normal(0, spread);
      const auto period = std::make_unique<std::array<T, 65521>>();
      std::ranges::generate(*period, [&] { return scalar::convert<T>(normal(generator_)); });
      filled = std::min(bytes, sizeof *period);
      device_.upload(memory.get(), period.get(), filled);
    });
    device_.execute([&](plan::Stream stream) {
      for (; filled < bytes; filled *= 2)
        device_.copy(static_cast<char*>(memory.get()) + filled, memory.get(), std::min(filled, bytes - filled), stream);
    });
    return memory;
  }

  static std::unique_ptr<plan::Kernel> try_load(plan::Tactic& tactic, plan::Binaries& binaries) {
    try {
      return tactic.load(binaries);
    } catch (const Error& error) {
      fmt::print("dropped: {}\n", error.what());
      return nullptr;
    }
  }

  void copy_result(void* to, const void* from) {
    device_.execute([&](plan::Stream stream) { device_.copy(to, from, result_bytes(), stream); });
  }

  void launch(const plan::Kernel& kernel, const std::vector<void*>& slots) {
    const plan::Memory workspace = device_.allocate(kernel.workspace_bytes());
    device_.execute([&](plan::Stream stream) { kernel.run({slots, {}, workspace.get(), stream}); });
  }

  /// The seconds that one link takes in a long chain.
  double time(const plan::Kernel& kernel, const std::vector<void*>& slots) {
    const plan::Memory workspace = device_.allocate(kernel.workspace_bytes());
    const int links = work().flops < 2e9 && work().bytes < 2e7 ? 50 : 8;
    const auto chain = device_.record({[&](plan::Stream stream) {
      for (int link = 0; link < links; ++link) kernel.run({slots, {}, workspace.get(), stream});
    }});
    const auto start = device_.create_event(), end = device_.create_event();
    device_.execute([&](plan::Stream stream) {
      chain->replay(stream);
      start->record(stream);
      chain->replay(stream);
      chain->replay(stream);
      end->record(stream);
    });
    return end->milliseconds_since(*start) / 1e3 / (2 * links);
  }

  float greatest_error(const plan::Kernel& comparer, void* found, void* wanted) {
    std::vector<float> errors(*comparison_.domain[0].integer());
    const plan::Memory memory = device_.allocate(errors.size() * sizeof(float));
    launch(comparer, {found, wanted, memory.get()});
    device_.download(errors.data(), memory.get(), errors.size() * sizeof(float));
    return std::accumulate(errors.begin(), errors.end(), 0.0F, scalar::max<float>);
  }

  plan::Device& device_;
  Layer layer_;
  ir::Group body_, comparison_;
  plan::Tactics tactics_;
  std::unique_ptr<plan::Tactic> reference_, comparer_;
  std::mt19937 generator_;
};

bool run_contests(int effort) {
  const auto device = cuda::open_device({}, {}, {});
  fmt::print("{}\n", device->description());
  std::list<Contest> contests;
  std::vector<plan::Tactic*> tactics;
  for (std::string line; std::getline(std::cin, line);)
    if (!line.empty() && line[0] != '#') contests.emplace_back(*device, line, effort).list_tactics(tactics);

  plan::Binaries binaries;
  os::parallel_for(std::ssize(tactics), [&](int64_t k) {
    try {
      tactics[k]->compile(binaries);
    } catch (const Error&) {
      // Loading it will say why.
    }
  });
  return std::ranges::count_if(contests, [&](Contest& contest) { return !contest.run(binaries); }) == 0;
}

}  // namespace
}  // namespace stoker::bench

int main(int count, char** arguments) {
  try {
    return stoker::bench::run_contests(count > 1 ? std::stoi(arguments[1]) : 3) ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "\n{}\n", error.what());
    return 2;
  }
}
