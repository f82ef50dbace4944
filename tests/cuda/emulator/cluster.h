// Runs the threads of one cluster of blocks as fibers. A launch without clusters has clusters of one block.
#pragma once

#include <array>
#include <csetjmp>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cuda/emulator/fiber.h"
#include "cuda/emulator/host_kernel.h"
#include "cuda/emulator/machine.h"

namespace stoker::emulator {

struct Grid {
  const HostKernel& kernel;
  const void* arguments;
  Dim3 extents;
  Dim3 cluster_extents;
  int threads;
  int shared_bytes;
};

using Storage = std::map<const void*, std::vector<std::byte>>;

struct Barrier {
  int arrived = 0;
  int phase = 0;
};

/// The arguments of `meet`, while a thread waits there.
struct Meeting {
  int width = 0;
  unsigned mask = 0;
  void* mine = nullptr;
  void (*work)(void* const*, const void*) = nullptr;
};

struct Block;

struct Thread {
  Position position;
  Block* block = nullptr;
  std::unique_ptr<Fiber> fiber;
  bool exited = false;
  bool polling = false;
  bool (*ready)(const void*) = nullptr;
  const void* ready_context = nullptr;
  const char* waits_for = nullptr;
  Meeting meeting;
  int cluster_phase = 0;  ///< Of the cluster's barrier, when this thread last arrived.
  Storage storage;
};

struct Block {
  std::vector<Thread> threads;
  int live = 0;
  std::array<Barrier, 16> barriers;
  std::shared_ptr<void> dynamic_shared;
  std::vector<unsigned char> parked_static_shared;  ///< Holds it while another block runs.
  Storage storage;
};

class Cluster {
 public:
  explicit Cluster(const Grid& grid);

  /// Runs cluster number `index` of the grid, and throws what goes wrong. If there is a `finish_previous_kernel`, it is
  /// called once, when no thread can go on without it.
  void run(int64_t index, std::function<void()> finish_previous_kernel = {});

  /// The thread that is running on the calling thread of the host, and its cluster; null outside a kernel.
  static Thread* thread();
  static Cluster* current();

  /// Leaves the kernel, and makes `run` throw.
  [[noreturn]] void abandon(const char* message);
  bool previous_kernel_finished() const { return !finish_previous_kernel_; }
  int live_threads() const;

  const Grid& grid;
  const std::span<unsigned char> static_shared;
  std::vector<Block> blocks;
  Barrier barrier;
  bool waited_for_inputs = false;

 private:
  struct Activity {
    bool progressed = false;
    bool polled = false;
  };

  void reset(int64_t index);
  void schedule(bool backwards);
  void run_warp(std::span<Thread> lanes, Activity& activity);
  void switch_to(Block& block);
  void finish_previous_kernel();
  std::string describe_deadlock() const;

  Block* resident_ = nullptr;
  std::function<void()> finish_previous_kernel_;
  std::jmp_buf escape_;
  std::string failure_;
};

}  // namespace stoker::emulator
