#undef _FORTIFY_SOURCE  // See fiber.cpp.

#include "cuda/emulator/cluster.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "cuda/emulator/guarded_memory.h"

namespace stoker::emulator {
namespace {

constexpr int kIdleRoundsBeforeRelease = 100;
constexpr int kIdleRoundsBeforeDeadlock = 10000;

thread_local Cluster* running_cluster = nullptr;
thread_local Thread* running_thread = nullptr;
thread_local std::vector<std::unique_ptr<Fiber>> idle_fibers;

void run_kernel() {
  running_cluster->grid.kernel.call(running_cluster->grid.arguments);
  running_thread->exited = true;
}

std::unique_ptr<Fiber> take_fiber() {
  if (idle_fibers.empty()) return std::make_unique<Fiber>(run_kernel);
  std::unique_ptr<Fiber> fiber = std::move(idle_fibers.back());
  idle_fibers.pop_back();
  return fiber;
}

void turn_faults_into_traps() {
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  action.sa_sigaction = [](int number, siginfo_t* fault, void*) {
    if (running_thread) trap("%s at %p", number == SIGFPE ? "division by zero" : "illegal address", fault->si_addr);
    std::signal(number, SIG_DFL);
    std::raise(number);
  };
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE}) sigaction(number, &action, nullptr);
}

Dim3 unflatten(int64_t index, Dim3 extents) {
  return {static_cast<unsigned>(index % extents.x), static_cast<unsigned>(index / extents.x % extents.y),
          static_cast<unsigned>(index / extents.x / extents.y)};
}

std::string name_of(const Position& position) {
  return fmt::format("thread {} of block ({}, {}, {})", position.thread.x, position.block.x, position.block.y,
                     position.block.z);
}

}  // namespace

Cluster::Cluster(const Grid& grid)
    : grid(grid),
      static_shared(grid.kernel.static_shared()),
      blocks(grid.cluster_extents.x * grid.cluster_extents.y * grid.cluster_extents.z) {
  static std::once_flag handlers;
  std::call_once(handlers, turn_faults_into_traps);
  for (Block& block : blocks) {
    block.threads.resize(grid.threads);
    block.dynamic_shared = allocate_guarded(grid.shared_bytes, 1024);
  }
}

Thread* Cluster::thread() { return running_thread; }
Cluster* Cluster::current() { return running_cluster; }

int Cluster::live_threads() const {
  int live = 0;
  for (const Block& block : blocks) live += block.live;
  return live;
}

void Cluster::run(int64_t index, std::function<void()> finish_previous_kernel) {
  reset(index);
  finish_previous_kernel_ = std::move(finish_previous_kernel);
  running_cluster = this;
  // Neighbours take their warps in opposite orders, so that a missing barrier shows either way round.
  if (_setjmp(escape_) == 0) schedule(index % 2 != 0);
  running_thread = nullptr;
  this->finish_previous_kernel();
  STOKER_CHECK(failure_.empty(), "{}", failure_);
}

void Cluster::abandon(const char* message) {
  failure_ = fmt::format("{}: {}", name_of(running_thread->position), message);
  _longjmp(escape_, 1);
}

void Cluster::reset(int64_t index) {
  const Dim3 size = grid.cluster_extents;
  const Dim3 place = unflatten(index, {grid.extents.x / size.x, grid.extents.y / size.y, grid.extents.z / size.z});
  for (unsigned rank = 0; rank < blocks.size(); ++rank) {
    Block& block = blocks[rank];
    const Dim3 inner = unflatten(rank, size);
    Position position{.block = {place.x * size.x + inner.x, place.y * size.y + inner.y, place.z * size.z + inner.z},
                      .block_extents = {static_cast<unsigned>(grid.threads), 1, 1},
                      .grid_extents = grid.extents,
                      .cluster_extents = size,
                      .cluster_rank = rank};
    for (Thread& thread : block.threads) {
      thread = {.position = position, .block = &block};
      ++position.thread.x;
    }
    block.live = grid.threads;
    block.barriers = {};
    block.storage.clear();
    block.parked_static_shared.assign(static_shared.size(), 0xFF);
    std::memset(block.dynamic_shared.get(), 0xFF, grid.shared_bytes);
  }
  barrier = {};
  resident_ = nullptr;
}

void Cluster::schedule(bool backwards) {
  const int warps = (grid.threads + kWarp - 1) / kWarp;
  for (int idle_rounds = 0; live_threads() != 0;) {
    Activity activity;
    for (size_t turn = 0; turn < blocks.size(); ++turn) {
      Block& block = blocks[backwards ? blocks.size() - 1 - turn : turn];
      switch_to(block);
      for (int warp = 0; warp < warps; ++warp) {
        const int first = (backwards ? warps - 1 - warp : warp) * kWarp;
        run_warp(std::span(block.threads).subspan(first, std::min(kWarp, grid.threads - first)), activity);
      }
    }
    idle_rounds = activity.progressed ? 0 : activity.polled ? idle_rounds + 1 : kIdleRoundsBeforeDeadlock;
    running_thread = nullptr;
    if (idle_rounds >= kIdleRoundsBeforeRelease && !previous_kernel_finished()) {
      finish_previous_kernel();
      idle_rounds = 0;
    } else if (idle_rounds >= kIdleRoundsBeforeDeadlock) {
      failure_ = describe_deadlock();
      return;
    }
  }
}

/// Runs it as far as it goes, which is the order that a race between warps likes least.
void Cluster::run_warp(std::span<Thread> lanes, Activity& activity) {
  for (bool moving = true; std::exchange(moving, false);) {
    for (Thread& thread : lanes) {
      running_thread = &thread;
      if (thread.exited || (thread.ready && !thread.ready(thread.ready_context))) continue;
      if (!thread.fiber) thread.fiber = take_fiber();
      thread.ready = nullptr;
      thread.polling = false;
      thread.fiber->resume();
      if (thread.exited) {
        --thread.block->live;
        if (thread.cluster_phase > barrier.phase) --barrier.arrived;  // Only live threads are counted.
        idle_fibers.push_back(std::move(thread.fiber));
      }
      if (thread.polling)
        activity.polled = true;
      else
        moving = activity.progressed = true;
    }
  }
}

void Cluster::switch_to(Block& block) {
  if (resident_ == &block) return;
  if (resident_) std::ranges::copy(static_shared, resident_->parked_static_shared.begin());
  std::ranges::copy(block.parked_static_shared, static_shared.begin());
  resident_ = &block;
}

void Cluster::finish_previous_kernel() {
  if (const auto finish = std::exchange(finish_previous_kernel_, {})) finish();
}

std::string Cluster::describe_deadlock() const {
  std::string text = "deadlock:";
  for (const Block& block : blocks) {
    std::string_view previous;
    for (const Thread& thread : block.threads) {
      const std::string_view state = thread.exited ? "nothing, having exited" : thread.waits_for;
      if (std::exchange(previous, state) != state)
        text += fmt::format("\n  from {} on, they wait for {}", name_of(thread.position), state);
    }
  }
  return text;
}

}  // namespace stoker::emulator
