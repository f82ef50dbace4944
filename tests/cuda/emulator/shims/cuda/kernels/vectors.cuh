#pragma once

#include "cuda/kernels/common.cuh"

namespace stoker::kernels {

template <int kWords>
void store_words(void* to, const u32* words) {
  for (int word = 0; word < kWords; ++word) static_cast<Pack<u32, kWords>*>(to)->at[word] = words[word];
}

}  // namespace stoker::kernels

#include_next "cuda/kernels/vectors.cuh"
