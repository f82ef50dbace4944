// The epilogue's constants for one tile, such as its biases. They are spread over the lanes of each warp, where they
// take few registers during the main loop.
#pragma once

#include "cuda/kernels/hopper_product/block.cuh"

namespace stoker::kernels {

class TileConstants {
 public:
  /// `load(vector)` gives the constants of a vector of columns.
  template <class Load>
  STOKER_DEVICE TileConstants(int lane, const Load& load) {
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      const Epilogue::Constants constants = load(min(32 * round + lane % kLanesOfPart, kVectors - 1));
      u32 words[kParts * kHeld] = {};
      memcpy(words, &constants, sizeof constants);
#pragma unroll
      for (int i = 0; i < kParts * kHeld; ++i)
        if (i < kHeld || lane / kLanesOfPart == i / kHeld) held_[round][i % kHeld] = words[i];
    }
  }

  /// Every lane must ask at once, for vectors of one `round`: the same multiple of 32.
  STOKER_DEVICE Epilogue::Constants of(int round, int vector) const {
    u32 words[kWords];
#pragma unroll
    for (int i = 0; i < kWords; ++i)
      words[i] = __shfl_sync(kAllLanes, held_[round][i % kHeld], i / kHeld * kLanesOfPart + vector % 32);
    Epilogue::Constants constants;
    memcpy(&constants, words, sizeof constants);
    return constants;
  }

 private:
  static constexpr int kVectors = kTiling.columns / Epilogue::kWidth, kRounds = (kVectors + 31) / 32;
  static constexpr int kWords = (sizeof(Epilogue::Constants) + 3) / 4;
  /// Several lanes may divide a vector's constants. Small ones stay whole, so that nothing need wait for their load.
  static constexpr int kParts = kWords <= 8 || kVectors > 16 ? 1 : kVectors > 8 ? 2 : 4;
  static constexpr int kLanesOfPart = 32 / kParts, kHeld = (kWords + kParts - 1) / kParts;

  u32 held_[kRounds][kHeld];
};

}  // namespace stoker::kernels
