// The emulated GPU, as a kernel's thread sees it. Kernels are compiled without the C++ library, so this includes
// nothing.
#pragma once

#pragma GCC visibility push(default)

namespace stoker::emulator {

constexpr int kWarp = 32;
constexpr int kWarpgroup = 128;

struct Dim3 {
  unsigned x = 0, y = 0, z = 0;
};

struct Position {
  Dim3 thread, block, block_extents, grid_extents;
  Dim3 cluster_extents;
  unsigned cluster_rank = 0;
};

/// What the first word of a TensorMap points to. Axes are innermost first.
struct TensorLayout {
  unsigned char* base;
  int element_bytes;
  int rank;
  long long extents[5];
  long long stride_bytes[5];  ///< The first is `element_bytes`.
  int box[5];                 ///< For im2col: channels, then pixels.
  int steps[5];
  int swizzle_bytes;
  bool im2col;
  int lower_corner[3], upper_corner[3];
};

const Position& position();

/// Ends the launch with an error that names the calling thread. The format is printf's.
[[noreturn, gnu::format(printf, 1, 2)]] void trap(const char* format, ...);

/// Lets the other threads run, after a poll that failed. Polls that never succeed are reported as a deadlock.
void yield();
/// Suspends the thread until `ready(context)`, which must not itself wait.
void wait_until(bool (*ready)(const void*), const void* context, const char* what);

/// Brings together the `width` threads of the caller's warp or warpgroup; in a warp, only the lanes in `mask`. The last
/// to arrive calls `work`, if there is any, with each one's `mine`: null for a lane that has exited or is masked.
void meet(int width, unsigned mask, void* mine, void (*work)(void* const* all, const void* context),
          const void* context);

/// bar.arrive, or with `wait` bar.sync. Zero `threads` means all that have not exited.
void barrier(int id, int threads, bool wait);
/// barrier.cluster.arrive and barrier.cluster.wait.
void cluster_arrive();
void cluster_wait();
/// griddepcontrol.wait. In a launch's first cluster, slots that are not constant hold NaN until this returns.
void wait_for_previous_kernel();

/// Shared memory starts as bytes of 0xFF in every block, and the dynamic part is aligned to 1024 bytes.
unsigned char* dynamic_shared_memory();
/// The 32-bit address of a pointer into the caller's shared memory. It is below 2^24.
unsigned shared_address(const void* pointer);
/// mapa: the same place in another block of the cluster.
unsigned shared_address_in(unsigned address, unsigned cluster_rank);
/// Traps unless all the `bytes` lie in the shared memory of a block that has not exited.
unsigned char* shared_pointer(unsigned address, unsigned bytes);

/// Storage that starts as zeros, one for each key and each thread or block.
void* thread_storage(const void* key, unsigned long bytes);
void* block_storage(const void* key, unsigned long bytes);

}  // namespace stoker::emulator

#pragma GCC visibility pop
