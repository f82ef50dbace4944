#include "cuda/emulator/machine.h"

#include <cstdarg>
#include <cstdint>
#include <cstdio>

#include "cuda/emulator/cluster.h"
#include "cuda/emulator/shims/threads.h"

namespace stoker::emulator {
namespace {

constexpr unsigned kBlockShift = 24;
constexpr unsigned kOffsetMask = (1U << kBlockShift) - 1;
constexpr unsigned kSharedAlignment = 1024;

Thread& self() { return *Cluster::thread(); }
Cluster& cluster() { return *Cluster::current(); }

void* storage_in(Storage& storage, const void* key, size_t bytes) {
  return storage.try_emplace(key, bytes).first->second.data();
}

/// Holds the calling thread's meeting, if everyone has come.
void hold_meeting(const void* context) {
  Thread& caller = self();
  const Meeting meeting = caller.meeting;
  std::vector<Thread>& threads = caller.block->threads;
  const unsigned first = caller.position.thread.x / meeting.width * meeting.width;
  const auto member = [&](unsigned lane) {
    const bool expected = (meeting.mask >> lane % kWarp & 1) != 0 && first + lane < threads.size();
    return expected && !threads[first + lane].exited ? &threads[first + lane] : nullptr;
  };
  // Lanes arrive in turn, so the one after the caller is the likeliest to be missing.
  for (int step = 1; step < meeting.width; ++step) {
    const Thread* other = member((caller.position.thread.x + step) & (meeting.width - 1));
    if (other && (other->meeting.width != meeting.width || other->meeting.mask != meeting.mask ||
                  other->meeting.work != meeting.work))
      return;
  }
  void* all[kWarpgroup];
  for (int lane = 0; lane < meeting.width; ++lane) {
    Thread* thread = member(lane);
    all[lane] = thread ? std::exchange(thread->meeting, {}).mine : nullptr;
  }
  if (meeting.work) meeting.work(all, context);
}

/// Whether the barrier has gone beyond `phase`, which it does once `expected` threads have arrived.
bool passed(Barrier& barrier, int phase, int expected) {
  if (barrier.phase == phase && barrier.arrived >= expected) barrier = {.phase = phase + 1};
  return barrier.phase > phase;
}

// Static shared memory comes first, as aligned as it is on the host, and nothing lies at address 0.
unsigned static_start() {
  return kSharedAlignment + reinterpret_cast<uintptr_t>(cluster().static_shared.data()) % kSharedAlignment;
}
unsigned dynamic_start() {
  return (static_start() + cluster().static_shared.size() + kSharedAlignment - 1) / kSharedAlignment * kSharedAlignment;
}

}  // namespace

const Position& position() { return self().position; }

void trap(const char* format, ...) {
  std::array<char, 512> message{};
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message.data(), message.size(), format, arguments);
  va_end(arguments);
  cluster().abandon(message.data());
}

void yield() {
  self().polling = true;
  self().waits_for = "a poll to succeed";
  self().fiber->suspend();
}

void wait_until(bool (*ready)(const void*), const void* context, const char* what) {
  if (ready(context)) return;
  Thread& thread = self();
  thread.ready = ready;
  thread.ready_context = context;
  thread.waits_for = what;
  thread.fiber->suspend();
}

void meet(int width, unsigned mask, void* mine, void (*work)(void* const*, const void*), const void* context) {
  Thread& thread = self();
  if ((mask >> lane() & 1) == 0) trap("its lane is not in the mask %08x", mask);
  thread.meeting = {width, mask, mine, work};
  int live_when_tried = 0;
  wait_until(width == kWarp ? "the rest of the warp" : "the rest of the warpgroup", [&] {
    // After the first try, only an exit can complete the meeting for a thread that waits.
    if (thread.meeting.width != 0 && std::exchange(live_when_tried, thread.block->live) != thread.block->live)
      hold_meeting(context);
    return thread.meeting.width == 0;
  });
}

void barrier(int id, int threads, bool wait) {
  Block& block = *self().block;
  if (id < 0 || id >= std::ssize(block.barriers) || threads % kWarp != 0)
    trap("there is no barrier %d of %d threads", id, threads);
  Barrier& barrier = block.barriers[id];
  ++barrier.arrived;
  const auto complete = [&, phase = barrier.phase] { return passed(barrier, phase, threads ? threads : block.live); };
  if (!complete() && wait) wait_until(id == 0 ? "__syncthreads" : "a named barrier", complete);
}

void cluster_arrive() {
  Barrier& barrier = cluster().barrier;
  if (self().cluster_phase > barrier.phase) trap("it arrives twice at one phase of the cluster's barrier");
  self().cluster_phase = barrier.phase + 1;
  ++barrier.arrived;
  passed(barrier, barrier.phase, cluster().live_threads());
}

void cluster_wait() {
  if (self().cluster_phase == 0) trap("it waits at the cluster's barrier without having arrived");
  wait_until("the cluster's barrier",
             [] { return passed(cluster().barrier, self().cluster_phase - 1, cluster().live_threads()); });
}

void wait_for_previous_kernel() {
  cluster().waited_for_inputs = true;
  wait_until("the previous kernel", [] { return cluster().previous_kernel_finished(); });
}

unsigned char* dynamic_shared_memory() { return static_cast<unsigned char*>(self().block->dynamic_shared.get()); }

unsigned shared_address(const void* pointer) {
  const auto offset_from = [&](const void* start) {
    return reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(start);
  };
  if (const size_t offset = offset_from(dynamic_shared_memory()); offset <= cluster().grid.shared_bytes)
    return dynamic_start() + offset;
  if (const size_t offset = offset_from(cluster().static_shared.data()); offset < cluster().static_shared.size())
    return static_start() + offset;
  trap("%p is not in shared memory", pointer);
}

unsigned shared_address_in(unsigned address, unsigned cluster_rank) {
  if (cluster_rank >= cluster().blocks.size()) trap("the cluster has no block %u", cluster_rank);
  return (cluster_rank + 1) << kBlockShift | (address & kOffsetMask);
}

unsigned char* shared_pointer(unsigned address, unsigned bytes) {
  const size_t offset = address & kOffsetMask;
  const unsigned owner = address >> kBlockShift;
  if (owner > cluster().blocks.size()) trap("%08x is not a shared address", address);
  Block& block = owner == 0 ? *self().block : cluster().blocks[owner - 1];
  if (block.live == 0) trap("it uses the shared memory of block %u of the cluster, which has exited", owner - 1);
  if (const size_t start = dynamic_start(); offset >= start && offset + bytes <= start + cluster().grid.shared_bytes)
    return static_cast<unsigned char*>(block.dynamic_shared.get()) + (offset - start);
  const auto statics = &block == self().block ? cluster().static_shared : std::span(block.parked_static_shared);
  if (const size_t start = static_start(); offset >= start && offset + bytes <= start + statics.size())
    return &statics[offset - start];
  trap("%u bytes at shared address %08x are out of range", bytes, address);
}

void* thread_storage(const void* key, unsigned long bytes) { return storage_in(self().storage, key, bytes); }
void* block_storage(const void* key, unsigned long bytes) { return storage_in(self().block->storage, key, bytes); }

struct SourceLocation {
  const char* file;
  unsigned line;
};

/// Where kernels, which are built with -fsanitize=alignment, report to. The plain name may be a sanitizer's own.
extern "C" [[gnu::visibility("default")]] void __wrap___ubsan_handle_type_mismatch_v1(const SourceLocation* location,
                                                                                      const void* address) {
  trap("misaligned address %p at %s:%u", address, location->file, location->line);
}

}  // namespace stoker::emulator
