// The instructions of mma.cuh, on the host.
#pragma once

#include_next "cuda/kernels/mma.cuh"

namespace stoker::kernels {

/// A thread's copies that have not been waited for. None lands any earlier, so a missing wait shows.
struct PendingCopies {
  static constexpr int kMost = 512;

  struct Copy {
    void* to;
    u8 content[16];
    int bytes;
    int group;
  };

  Copy copies[kMost];
  int started, landed, groups;
};

template <int kBytes>
void copy_async(void* to, const void* from, int read_bytes) {
  static_assert(kCopiesAsync<kBytes>);
  if ((reinterpret_cast<u64>(to) | (read_bytes > 0 ? reinterpret_cast<u64>(from) : 0)) % kBytes != 0)
    emulator::trap("cp.async of %d bytes is misaligned", kBytes);
  if (read_bytes < 0 || read_bytes > kBytes) emulator::trap("cp.async of %d bytes reads %d", kBytes, read_bytes);
  auto& pending = emulator::thread_state<PendingCopies>();
  if (pending.started - pending.landed == PendingCopies::kMost) emulator::trap("too many copies are pending");
  auto& copy = pending.copies[pending.started++ % PendingCopies::kMost];
  copy = {emulator::shared_pointer(emulator::shared_address(to), kBytes), {}, kBytes, pending.groups};
  if (read_bytes > 0) memcpy(copy.content, from, read_bytes);
  memset(to, 0xFF, kBytes);  // what was there may be gone from now on
}

inline void commit_copies() { ++emulator::thread_state<PendingCopies>().groups; }

template <int kPending>
void await_copies() {
  auto& pending = emulator::thread_state<PendingCopies>();
  for (; pending.landed < pending.started; ++pending.landed) {
    const auto& copy = pending.copies[pending.landed % PendingCopies::kMost];
    if (copy.group >= pending.groups - kPending) break;
    memcpy(copy.to, copy.content, copy.bytes);
  }
}

inline void prefetch(const void*) {}
inline Pack<u32, 4> load_once(const void* address) { return *static_cast<const Pack<u32, 4>*>(address); }

template <bool kTransposed>
Fragment load_matrices(const void* row) {
  if (reinterpret_cast<u64>(row) % 16 != 0) emulator::trap("a row of ldmatrix is misaligned");
  struct Lane {
    const u16* row;
    Fragment result;
  } mine{reinterpret_cast<const u16*>(emulator::shared_pointer(emulator::shared_address(row), 16)), {}};
  emulator::together(mine, [](Lane* const* lanes) {
    for (int lane = 0; lane < 32; ++lane) {
      for (int matrix = 0; matrix < 4; ++matrix) {
        const auto element = [&](int column) -> u32 {
          return kTransposed ? lanes[8 * matrix + column]->row[lane / 4] : lanes[8 * matrix + lane / 4]->row[column];
        };
        lanes[lane]->result.words[matrix] = element(lane % 4 * 2) | element(lane % 4 * 2 + 1) << 16;
      }
    }
  });
  return mine.result;
}

template <class T>
void mma(Sums& sums, const Fragment& a, const Fragment& b) {
  static_assert(__CUDA_ARCH__ >= 800 || scalar::kSame<T, f16> || scalar::kSame<SumOf<T>, i32>);
  struct Lane {
    Sums& sums;
    const Fragment &a, &b;
  } mine{sums, a, b};
  emulator::together(mine, [](Lane* const* lanes) {
    constexpr int kPerWord = 4 / sizeof(T), kDepth = 8 * kPerWord;
    f32 left[16][kDepth], right[16][kDepth];
    for (int lane = 0; lane < 32; ++lane) {
      for (int word = 0; word < 4; ++word) {
        for (int i = 0; i < kPerWord; ++i) {
          const auto element = [&]<class E>(E, const Fragment& fragment) {
            constexpr u32 kBitsRead = scalar::kSame<T, f32> ? ~0x1FFFU : ~0U;
            return convert<f32>(bit_cast<Pack<E, kPerWord>>(fragment.words[word] & kBitsRead).at[i]);
          };
          const int depth = lane % 4 * kPerWord + i;
          left[word % 2 * 8 + lane / 4][word / 2 * kDepth / 2 + depth] = element(T{}, lanes[lane]->a);
          right[word / 2 * 8 + lane / 4][word % 2 * kDepth / 2 + depth] = element(WeightOf<T>{}, lanes[lane]->b);
        }
      }
    }
    for (int lane = 0; lane < 32; ++lane) {
      for (int i = 0; i < 8; ++i) {
        const int half = i / 4, slot = i % 4;
        const f32 *row = left[8 * half + lane / 4], *column = right[slot / 2 * 8 + lane % 4 * 2 + slot % 2];
        auto sum = bit_cast<SumOf<T>>(lanes[lane]->sums.at(half, slot));
        for (int depth = 0; depth < kDepth; ++depth) sum += static_cast<SumOf<T>>(row[depth] * column[depth]);
        lanes[lane]->sums.at(half, slot) = bit_cast<f32>(sum);
      }
    }
  });
}

inline u32 round_to_tf32(u32 bits) { return (bits & 0x7F800000) == 0x7F800000 ? bits : (bits + 0x1000) & ~0x1FFFU; }

inline f32 quick_exp2(f32 x) { return x < -126 ? 0 : exp2f(x); }

}  // namespace stoker::kernels
