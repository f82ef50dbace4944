// Lets a block take a row's elements in order of rank, in slices of at most one for each thread.
//
// Radix selection finds the cuts around a slice, the entries between them gather in shared memory, and a bitonic
// network sorts them.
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

/// Maps values to unsigned keys, so that the least key is the best. NaN is greatest, and the two zeros are equal.
template <class Value, class Key, bool kDescending>
struct Order {
  static constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1), kFlip = kDescending ? ~Key{0} : 0;

  static STOKER_DEVICE Key key_of(Value value) {
    if constexpr (scalar::kReal<Value>) {
      const Key bits = bit_cast<Key>(value);
      return kFlip ^ (value != value ? ~Key{0} : value < 0 ? ~bits : bits | kSign);
    } else {
      return kFlip ^ static_cast<Key>(value) ^ (scalar::kSigned<Value> ? kSign : 0);
    }
  }

  static STOKER_DEVICE Value better(Value a, Value b) {
    return kDescending ? scalar::max(a, b) : a < b || b != b ? a : b;
  }

  /// Whether the value's key is surely above the bound. For reals it is far cheaper than making the key.
  static STOKER_DEVICE bool is_beyond(Value value, Key bound) {
    if constexpr (scalar::kReal<Value>) {
      const Key bits = bound ^ kFlip;
      const Value limit = bit_cast<Value>(bits & kSign ? bits ^ kSign : ~bits);
      return kDescending ? value < limit : value > limit;
    } else {
      return key_of(value) > bound;
    }
  }
};

/// Config has kDescending, kThreads (a power of two), and the types Element, Value (the same, but f32 or i8 if C++
/// lacks it) and Key (u32, or u64 for 8-byte elements).
template <class Config>
class Ranking {
  using T = typename Config::Element;
  using Value = typename Config::Value;
  using Key = typename Config::Key;
  using Ranks = Order<Value, Key, Config::kDescending>;

 public:
  /// No two entries of a row are equal, and the least is the best.
  struct alignas(2 * sizeof(Key)) Entry {
    u32 position;
    Key key;

    STOKER_DEVICE bool operator<(const Entry& other) const {
      if constexpr (sizeof(Key) == 4) {
        return (u64{key} << 32 | position) < (u64{other.key} << 32 | other.position);
      } else {
        return key < other.key || (key == other.key && position < other.position);
      }
    }
  };

  /// It reads nothing yet.
  STOKER_DEVICE Ranking(const Rows<const T>& values, int row, int length)
      : values_(values), row_(row), length_(length) {
    if (threadIdx.x < 32) shared().histogram[threadIdx.x] = {};
  }

  /// How much of the start of dynamic shared memory it takes.
  static constexpr STOKER_DEVICE int shared_bytes() { return sizeof(Shared); }

  /// The bound of the entries that are better than the value.
  static STOKER_DEVICE Entry last_better_than(Value value) { return last_with(Ranks::key_of(value) - 1); }

  /// A bound such that at least `least` entries are no greater, and seldom many more. Every thread must have a value.
  STOKER_DEVICE Entry loose_cut(int least) const {
    Value best = convert<Value>(values_.at(row_, threadIdx.x));
    for_each_value([&](u32, Value value) { best = Ranks::better(best, value); });
    const Key key = Ranks::key_of(best);
    return last_with(select<Key>(least, least + least / 4 + 8, [&](const auto& count) { count(key); }).last);
  }

  /// A bound such that from `least` to `most` of the row's entries are no greater.
  STOKER_DEVICE Entry cut(int least, int most) const {
    if (length_ <= most) return last_with(~Key{0});
    const auto keys = select<Key>(least, most, [&](const auto& count) {
      for_each_value([&](u32, Value value) { count(Ranks::key_of(value)); });
    });
    const int better = keys.bin.before;
    if (better + keys.bin.size <= most) return last_with(keys.last);
    const auto ties = select<u32>(least - better, most - better, [&](const auto& count) {
      for_each_value([&](u32 position, Value value) {
        if (Ranks::key_of(value) == keys.last) count(position);
      });
    });
    return {ties.last, keys.last};
  }

  /// Counts the entries after `start` and up to `end`, and collects as many as fit, in any order.
  STOKER_DEVICE int gather(bool has_start, const Entry& start, const Entry& end) const {
    if (threadIdx.x == 0) shared().gathered = 0;
    __syncthreads();
    for_each_value([&](u32 position, Value value) {
      if (Ranks::is_beyond(value, end.key)) return;
      const Entry entry{position, Ranks::key_of(value)};
      if (end < entry || (has_start && !(start < entry))) return;
      if (const int slot = atomicAdd(&shared().gathered, 1); slot < kThreads) shared().entries[0][slot] = entry;
    });
    __syncthreads();
    return shared().gathered;
  }

  /// The gathered entry whose rank is the thread's number.
  static STOKER_DEVICE Entry sort(int gathered) {
    const u32 me = threadIdx.x, size = 1 << (32 - __clz(gathered - 1));
    const bool working = (me & ~31) < size;  // the other warps only keep the barriers
    Entry mine = me < gathered ? shared().entries[0][me] : last_with(~Key{0});
    const auto keep_one = [&](const Entry& other, int run, int distance) {
      if ((other < mine) == (!(me & distance) == !(me & run))) mine = other;
    };
    int half = 0;
#pragma unroll
    for (int run = 2; run <= kThreads; run *= 2) {
      if (run > size) break;
#pragma unroll
      for (int distance = kThreads / 2; distance >= 32; distance /= 2) {
        if (distance >= run) continue;
        half ^= 1;
        if (working) shared().entries[half][me] = mine;
        __syncthreads();
        if (working) keep_one(shared().entries[half][me ^ distance], run, distance);
      }
      if (!working) continue;
#pragma unroll
      for (int distance = 16; distance > 0; distance /= 2) {
        if (distance >= run) continue;
        const u32 position = __shfl_xor_sync(kAllLanes, mine.position, distance);
        keep_one({position, __shfl_xor_sync(kAllLanes, mine.key, distance)}, run, distance);
      }
    }
    return mine;
  }

 private:
  static constexpr int kThreads = Config::kThreads;
  static constexpr int kDigitBits = 8, kLaneBins = (1 << kDigitBits) / 32;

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
    Entry entries[2][kThreads];  ///< The sort uses the halves by turns, and so needs one barrier for an exchange.
    Pack<int, kLaneBins> histogram[32];
    Bin chosen;
    int gathered;
  };

  static STOKER_DEVICE Shared& shared() { return *reinterpret_cast<Shared*>(dynamic_shared()); }

  /// The greatest entry that a key could have.
  static STOKER_DEVICE Entry last_with(Key key) { return {~u32{0}, key}; }

  /// Calls `visit(position, value)` on the thread's share of the row. After the first time, a row of the usual length
  /// comes from L1.
  template <class Visit>
  STOKER_DEVICE void for_each_value(const Visit& visit) const {
    constexpr int kInFlight = 8;
    const auto visit_some = [&](u32 first, const auto& exists) {
      const T* source = &values_.at(row_, first);
      T elements[kInFlight] = {};
#pragma unroll
      for (int i = 0; i < kInFlight; ++i)
        if (exists(first + i * kThreads)) elements[i] = source[i * kThreads * values_.strides[1]];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i)
        if (exists(first + i * kThreads)) visit(first + i * kThreads, convert<Value>(elements[i]));
    };
    const u32 whole = length_ / (kInFlight * kThreads) * (kInFlight * kThreads);
#pragma unroll 1
    for (u32 first = 0; first < whole; first += kInFlight * kThreads)
      visit_some(first + threadIdx.x, [](u32) { return true; });
    visit_some(whole + threadIdx.x, [&](u32 position) { return position < length_; });
  }

  /// Narrows down on the `least`-th word, digit by digit, until no more than `most` are left in and before its bin.
  template <class Word, class Words>
  static STOKER_DEVICE Selection<Word> select(int least, int most, const Words& for_each_word) {
    int* const counts = reinterpret_cast<int*>(shared().histogram);
    Word first = 0, span = ~Word{0};
    Bin bin{};
    int shift = 8 * sizeof(Word);
    __syncthreads();
#pragma unroll 1
    do {
      shift -= kDigitBits;
      for_each_word([&](Word word) {
        if (word - first <= span) atomicAdd(&counts[(word - first) >> shift], 1);
      });
      __syncthreads();
      if (threadIdx.x < 32) choose_bin(bin.before, least);
      __syncthreads();
      bin = shared().chosen;
      first += Word(bin.digit) << shift;
      span >>= kDigitBits;
    } while (shift > 0 && bin.before + bin.size > most);
    return {first + span, bin};
  }

  /// One warp finds the bin of the `least`-th word, where `before` words precede the histogram, and clears it.
  static STOKER_DEVICE void choose_bin(int before, int least) {
    const int lane = threadIdx.x;
    const Pack<int, kLaneBins> sizes = shared().histogram[lane];
    shared().histogram[lane] = {};
    int mine = 0;
#pragma unroll
    for (const int size : sizes.at) mine += size;
    int through_mine = mine;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      const int below = __shfl_up_sync(kAllLanes, through_mine, distance);
      if (lane >= distance) through_mine += below;
    }
    before += through_mine - mine;
#pragma unroll
    for (int i = 0; i < kLaneBins; ++i) {
      if (before < least && least <= before + sizes.at[i])
        shared().chosen = {kLaneBins * lane + i, before, sizes.at[i]};
      before += sizes.at[i];
    }
  }

  const Rows<const T>& values_;
  int row_, length_;
};

}  // namespace stoker::kernels
