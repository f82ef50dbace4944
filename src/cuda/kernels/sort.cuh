// The positions of a row's best elements, in order.
//
// A block produces one slice of the ranks of one row; the usual top-k is a single slice. Radix selection finds the cuts
// around the slice, the entries between them gather in shared memory, and a bitonic network sorts them. A short
// slice first tries a cut that is cheaper to find, from each thread's best element alone.
#pragma once

#include "cuda/kernels/common.cuh"

namespace stoker::kernels {

/// A matrix [row, column].
template <class T>
struct Rows {
  T* data;
  i64 strides[2];

  STOKER_DEVICE T& at(int row, int column) const { return data[row * strides[0] + column * strides[1]]; }
};

/// An unsigned number that orders as the value does. NaN is greatest, and the two zeros are equal.
template <class Key, class T>
STOKER_DEVICE Key ordered_key(T value) {
  constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
  if constexpr (scalar::kSame<T, f16> || scalar::kSame<T, bf16>) {
    return ordered_key<Key>(convert<f32>(value));
  } else if constexpr (scalar::kReal<T>) {
    const Key bits = bit_cast<Key>(value);
    return value != value ? ~Key{0} : value < 0 ? ~bits : bits | kSign;
  } else {
    return scalar::kSigned<T> ? static_cast<Key>(value) ^ kSign : static_cast<Key>(value);
  }
}

/// Config has the types Element and Key (u32, or u64 for 8-byte elements), and:
///
///     kDescending
///     kThreadBits   the block has 2^kThreadBits threads
///     kCapacity     the entries that a block can sort, and the ranks in a slice: a power of two
template <class Config>
class RowSort {
  using T = typename Config::Element;

 public:
  static STOKER_DEVICE void run(const Rows<const T>& values, const Rows<i64>& positions, int length, int count) {
    static_assert(sizeof(Shared) <= Config::kSharedBytes);
    const u32 slices = (count + kCapacity - 1) / kCapacity;
    const int row = blockIdx.x / slices, first = blockIdx.x % slices * kCapacity;
    const int wanted = min(count - first, kCapacity);
    shared().histogram[threadIdx.x] = {};
    wait_for_inputs();
    release_next_kernel();

    const RowSort block(values, row, length);
    int gathered = kCapacity + 1;
    if (first == 0 && count <= kThreads / 2 && length > kCapacity)
      gathered = block.gather(false, {}, block.loose_cut(count));
    if (gathered > kCapacity) {
      const Entry start = first == 0 ? Entry{} : block.cut(first, first);
      gathered = block.gather(first > 0, start, block.cut(first + wanted, first + kCapacity));
    }
    sort(gathered);
    for (int rank = threadIdx.x; rank < wanted; rank += kThreads)
      positions.at(row, first + rank) = shared().entries[rank].position;
  }

 private:
  using Key = typename Config::Key;

  static constexpr int kThreads = 1 << Config::kThreadBits, kCapacity = Config::kCapacity;
  static constexpr int kDigitBits = Config::kThreadBits + 1;
  static constexpr u32 kAllLanes = 0xFFFFFFFF;

  /// No two entries of a row are equal, and the least is the best.
  struct alignas(2 * sizeof(Key)) Entry {
    u32 position;
    Key key;

    STOKER_DEVICE bool operator<(const Entry& other) const {
      if constexpr (sizeof(Entry) == 8) return bit_cast<u64>(*this) < bit_cast<u64>(other);
      return key < other.key || (key == other.key && position < other.position);
    }
  };

  /// The greatest entry that a key could have.
  static STOKER_DEVICE Entry last_with(Key key) { return {~u32{0}, key}; }

  /// The words that share a digit, among those that share all the digits before it.
  struct Bin {
    int digit;
    int before;  ///< How many words are less.
    int size;
  };

  template <class Word>
  struct Selection {
    Word last;  ///< The greatest word that the bin could hold.
    Bin bin;
  };

  struct Shared {
    Entry entries[kCapacity];
    Pack<int, 2> histogram[kThreads];
    int warp_totals[32];
    Bin chosen;
    int gathered;
  };

  static STOKER_DEVICE Shared& shared() { return *reinterpret_cast<Shared*>(dynamic_shared()); }

  STOKER_DEVICE RowSort(const Rows<const T>& values, int row, int length)
      : values_(values), row_(row), length_(length) {}

  /// Visits the thread's share of the row. After the first time, a row of the usual length comes from L1.
  template <class Visit>
  STOKER_DEVICE void for_each_entry(const Visit& visit) const {
    constexpr int kInFlight = 8;
    const auto visit_value = [&](u32 position, T value) {
      const Key key = ordered_key<Key>(value);
      visit(Entry{position, Config::kDescending ? ~key : key});
    };
    u32 first = threadIdx.x;
#pragma unroll 1
    for (; first + (kInFlight - 1) * kThreads < length_; first += kInFlight * kThreads) {
      const T* source = &values_.at(row_, first);
      T values[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) values[i] = source[i * kThreads * values_.strides[1]];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) visit_value(first + i * kThreads, values[i]);
    }
    T values[kInFlight - 1] = {};
#pragma unroll
    for (int i = 0; i < kInFlight - 1; ++i)
      if (first + i * kThreads < length_) values[i] = values_.at(row_, first + i * kThreads);
#pragma unroll
    for (int i = 0; i < kInFlight - 1; ++i)
      if (first + i * kThreads < length_) visit_value(first + i * kThreads, values[i]);
  }

  /// A bound such that at least `least` entries are no greater, and seldom many more.
  STOKER_DEVICE Entry loose_cut(int least) const {
    Key best = ~Key{0};
    for_each_entry([&](const Entry& entry) { best = min(best, entry.key); });
    return last_with(select<Key>(least, least + least / 8, [&](const auto& count) { count(best); }).last);
  }

  /// A bound such that from `least` to `most` of the row's entries are no greater.
  STOKER_DEVICE Entry cut(int least, int most) const {
    if (length_ <= most) return last_with(~Key{0});
    const auto keys = select<Key>(
        least, most, [&](const auto& count) { for_each_entry([&](const Entry& entry) { count(entry.key); }); });
    const int better = keys.bin.before;
    if (better + keys.bin.size <= most) return last_with(keys.last);
    const auto ties = select<u32>(least - better, most - better, [&](const auto& count) {
      for_each_entry([&](const Entry& entry) {
        if (entry.key == keys.last) count(entry.position);
      });
    });
    return {ties.last, keys.last};
  }

  /// Narrows down on the `least`-th word, digit by digit, until no more than `most` are left in and before its bin.
  template <class Word, class Words>
  static STOKER_DEVICE Selection<Word> select(int least, int most, const Words& for_each_word) {
    int* const counts = reinterpret_cast<int*>(shared().histogram);
    Word first = 0, span = ~Word{0};
    Bin bin{};
    int shift = 8 * sizeof(Word);
    __syncthreads();
    do {
      shift = max(shift - kDigitBits, 0);
      for_each_word([&](Word word) {
        if (word - first <= span) atomicAdd(&counts[(word - first) >> shift], 1);
      });
      bin = choose_bin(bin.before, least);
      first += Word(bin.digit) << shift;
      span = (Word{1} << shift) - 1;
    } while (shift > 0 && bin.before + bin.size > most);
    return {first + span, bin};
  }

  /// Finds the bin of the `least`-th word, where `before` words precede the histogram, and clears the histogram.
  static STOKER_DEVICE Bin choose_bin(int before, int least) {
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    __syncthreads();
    const Pack<int, 2> sizes = shared().histogram[threadIdx.x];
    shared().histogram[threadIdx.x] = {};
    const int through_mine = running_sum(sizes.at[0] + sizes.at[1]);
    if (lane == 31) shared().warp_totals[warp] = through_mine;
    __syncthreads();
    const int earlier_warps = running_sum(lane < warp ? shared().warp_totals[lane] : 0);
    before += __shfl_sync(kAllLanes, earlier_warps, 31) + through_mine - sizes.at[0] - sizes.at[1];
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if (before < least && least <= before + sizes.at[i])
        shared().chosen = {int(2 * threadIdx.x + i), before, sizes.at[i]};
      before += sizes.at[i];
    }
    __syncthreads();
    return shared().chosen;
  }

  /// The sum over this lane and those below it.
  static STOKER_DEVICE int running_sum(int value) {
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      const int below = __shfl_up_sync(kAllLanes, value, distance);
      if (threadIdx.x % 32 >= distance) value += below;
    }
    return value;
  }

  /// Counts the entries after `start` and up to `end`, and collects as many as fit, in any order.
  STOKER_DEVICE int gather(bool has_start, const Entry& start, const Entry& end) const {
    if (threadIdx.x == 0) shared().gathered = 0;
    __syncthreads();
    for_each_entry([&](const Entry& entry) {
      if (end < entry || (has_start && !(start < entry))) return;
      if (const int slot = atomicAdd(&shared().gathered, 1); slot < kCapacity) shared().entries[slot] = entry;
    });
    __syncthreads();
    return shared().gathered;
  }

  static STOKER_DEVICE void sort(int gathered) {
    Entry* const entries = shared().entries;
    const int size = 1 << (32 - __clz(gathered - 1));
    for (int i = gathered + threadIdx.x; i < size; i += kThreads) entries[i] = last_with(~Key{0});
    __syncthreads();
    for (int run = 2; run <= size; run *= 2) {
      for (int distance = run / 2; distance > 0; distance /= 2) {
        for (int pair = threadIdx.x; pair < size / 2; pair += kThreads) {
          const int low = 2 * pair - (pair & (distance - 1));
          const Entry a = entries[low], b = entries[low + distance];
          if ((b < a) == ((low & run) == 0)) {
            entries[low] = b;
            entries[low + distance] = a;
          }
        }
        // Up to a distance of 32, a warp keeps to its own 64 entries.
        if (distance > 32 || (distance == 1 && run > 32)) {
          __syncthreads();
        } else {
          __syncwarp();
        }
      }
    }
  }

  const Rows<const T>& values_;
  int row_, length_;
};

}  // namespace stoker::kernels
