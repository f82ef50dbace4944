// A copy lands as soon as it is issued, which is the worst case for whoever still reads its destination.
#pragma once

#include_next "cuda/kernels/hopper/tma.cuh"

namespace stoker::emulator {

inline unsigned swizzled(unsigned address, int swizzle_bytes) {
  return swizzle_bytes == 0 ? address : address ^ (address >> 7 & (swizzle_bytes / 16 - 1)) << 4;
}

/// Writes the rows of a box one after another, and then counts them on a barrier.
class BoxWriter {
 public:
  BoxWriter(const TensorLayout& layout, int rank, bool im2col, unsigned to) : layout_(layout), start_(to), next_(to) {
    if (layout.rank != rank || layout.im2col != im2col) trap("a copy does not match its tensor map");
    if (to % 128 != 0) trap("a copy's destination is not a multiple of 128 bytes");
  }

  void write_row(const int (&at)[5]) {
    if (at[0] * layout_.element_bytes % 16 != 0) trap("a copy starts inside 16 bytes");
    bool inside = true;
    const unsigned char* row = layout_.base;
    for (int axis = 1; axis < layout_.rank; ++axis) {
      inside = inside && at[axis] >= 0 && at[axis] < layout_.extents[axis];
      row += at[axis] * layout_.stride_bytes[axis];
    }
    const int bytes = layout_.element_bytes;
    for (int k = at[0]; k < at[0] + layout_.box[0]; ++k, next_ += bytes) {
      unsigned char* element = shared_pointer(swizzled(next_, layout_.swizzle_bytes), bytes);
      if (inside && k >= 0 && k < layout_.extents[0])
        memcpy(element, row + k * bytes, bytes);
      else
        memset(element, 0, bytes);
    }
  }

  void complete(unsigned barrier) const { BarrierState::at(barrier).count(0, static_cast<int>(start_ - next_)); }

 private:
  const TensorLayout& layout_;
  unsigned start_, next_;
};

inline void copy_box(const TensorLayout& layout, int rank, const int (&first)[5], unsigned to, unsigned barrier) {
  BoxWriter writer(layout, rank, false, to);
  int at[5];
  memcpy(at, first, sizeof at);
  for (int axis = 0; axis < rank;) {
    writer.write_row(at);
    for (axis = 1; axis < rank && (at[axis] += layout.steps[axis]) >= first[axis] + layout.box[axis]; ++axis)
      at[axis] = first[axis];
  }
  writer.complete(barrier);
}

}  // namespace stoker::emulator

namespace stoker::kernels {

inline void prefetch_map(const TensorMap&) {}

template <int kRank>
void load_box(void* to, const TensorMap& map, const int (&at)[5], Barrier& barrier) {
  emulator::copy_box(layout_of(map), kRank, at, shared_offset(to), shared_offset(&barrier));
}

inline void load_box_once(void* to, const TensorMap& map, const int (&at)[5], Barrier& barrier) {
  load_box<5>(to, map, at, barrier);
}

inline void multicast_box(void* to, const TensorMap& map, const int (&at)[5], Barrier& barrier, int blocks) {
  for (int rank = 0; rank < blocks; ++rank)
    emulator::copy_box(layout_of(map), 5, at, shared_offset(to, rank), shared_offset(&barrier, rank));
}

template <int kRank>
void load_pixels(void* to, const TensorMap& map, const int (&first)[5], const u16 (&shift)[3], Barrier& barrier) {
  const emulator::TensorLayout& layout = layout_of(map);
  const auto end = [&](int axis) { return layout.extents[axis] + layout.upper_corner[axis - 1]; };
  for (int axis = 1; axis < kRank - 1; ++axis)
    if (first[axis] < layout.lower_corner[axis - 1] || first[axis] >= end(axis))
      emulator::trap("an im2col copy starts outside its bounding box");

  emulator::BoxWriter writer(layout, kRank, true, shared_offset(to));
  int corner[5], at[5];
  memcpy(corner, first, sizeof corner);
  for (int pixel = 0; pixel < layout.box[1]; ++pixel) {
    memcpy(at, corner, sizeof at);
    for (int axis = 1; axis < kRank - 1; ++axis) at[axis] += shift[axis - 1];
    writer.write_row(at);
    int axis = 1;
    for (; (corner[axis] += layout.steps[axis], axis < kRank - 1) && corner[axis] >= end(axis); ++axis)
      corner[axis] = layout.lower_corner[axis - 1];
  }
  writer.complete(shared_offset(&barrier));
}

}  // namespace stoker::kernels
