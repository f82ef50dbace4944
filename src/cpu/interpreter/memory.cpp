#include <algorithm>

#include "cpu/interpreter/lanes.h"

namespace stoker::cpu::instructions {
namespace {

using scalar::i64;

bool inside(i64 offset, i64 count) { return offset >= 0 && offset < count; }

/// The offsets of a run of lanes. In an arm that is not taken they may be anything, so the arithmetic wraps.
struct Progression {
  i64 start;
  i64 stride;

  i64 operator[](i64 lane) const { return scalar::add(start, scalar::mul(stride, lane)); }
  bool all_inside(i64 lanes, i64 count) const {
    constexpr i64 kCannotWrap = INT64_MAX / kStripLanes;
    return stride < kCannotWrap && stride > -kCannotWrap && inside(start, count) && inside((*this)[lanes - 1], count);
  }
};

template <class Element, bool kStores>
class Access {
 public:
  Access(const Instruction& instruction, const Frame& frame)
      : slot_(static_cast<Element*>(frame.slots[instruction.immediate])),
        count_(frame.integer(instruction.operands[0])),
        values_(frame.at<Value>(instruction.operands.back())) {
    if constexpr (!kStores) {
      address_ = &frame.addresses[instruction.result];
      *address_ = frame.file + frame.offsets[instruction.result];
      values_ = frame.at<Value>(instruction.result);
    }
  }

  /// Makes the elements themselves a load's result, if they can be. No store of the Group changes them.
  bool borrow(Progression offsets, i64 lanes) const {
    if (kStores || !std::is_same_v<Element, scalar::f32> || offsets.stride != 1 || lanes == 1 ||
        !offsets.all_inside(lanes, count_))
      return false;
    *address_ = reinterpret_cast<std::byte*>(slot_ + offsets.start);
    return true;
  }

  /// Moves the next `lanes` values.
  void move_checked(const auto& offsets, i64 lanes) {
    for (i64 lane = 0; lane < lanes; ++lane) {
      if (inside(offsets[lane], count_))
        move(lane, offsets[lane]);
      else if (!kStores)
        values_[lane] = Value{};
    }
    values_ += lanes;
  }

  void move(Progression offsets, i64 lanes) {
    if (!offsets.all_inside(lanes, count_)) return move_checked(offsets, lanes);
    if (offsets.stride == 1) {
#pragma omp simd
      for (i64 lane = 0; lane < lanes; ++lane) move(lane, offsets.start + lane);
    } else {
      for (i64 lane = 0; lane < lanes; ++lane) move(lane, offsets.start + lane * offsets.stride);
    }
    values_ += lanes;
  }

 private:
  using Value = Arithmetic<Element>;

  void move(i64 lane, i64 offset) const {
    if constexpr (kStores)
      slot_[offset] = scalar::convert<Element>(values_[lane]);
    else
      values_[lane] = read_element<Element>(slot_, offset);
  }

  Element* slot_;
  i64 count_;
  Value* values_;
  std::byte** address_ = nullptr;
};

template <class Element, bool kStores>
void strided(const Instruction& instruction, const Frame& frame, const Strip& strip) {
  Access<Element, kStores> access(instruction, frame);
  const int64_t* bases = frame.at<int64_t>(instruction.operands[1]);
  const i64 row_stride = frame.integer(instruction.operands[2]);
  const i64 stride =
      strip.columns.count == 1 && !instruction.base_per_row ? row_stride : frame.integer(instruction.operands[3]);
  const i64 skipped = scalar::mul<i64>(frame.integer(instruction.operands[3]), strip.columns.first);
  const bool is_one_run = !instruction.base_per_row && row_stride == scalar::mul<i64>(stride, strip.columns.count);
  const i64 runs = is_one_run ? 1 : strip.rows.count;
  const i64 lanes = is_one_run ? strip.lanes() : strip.columns.count;
  for (i64 row = 0; row < runs; ++row) {
    const Progression rows{scalar::add<i64>(bases[instruction.base_per_row ? row : 0], skipped), row_stride};
    const Progression offsets{rows[strip.rows.first + row], stride};
    if (runs > 1 || !access.borrow(offsets, lanes)) access.move(offsets, lanes);
  }
}

template <class Element, bool kStores>
void irregular(const Instruction& instruction, const Frame& frame, const Strip& strip) {
  Access<Element, kStores>(instruction, frame).move_checked(frame.at<i64>(instruction.operands[1]), strip.lanes());
}

template <class T>
void fill(const Instruction& instruction, const Frame& frame, const Strip& /*strip*/) {
  const T value = *frame.at<T>(instruction.operands[0]);
  std::fill_n(frame.at<T>(instruction.result), instruction.immediate, value);
}

template <class T, Axes kFrom>
void repeat(const Instruction& instruction, const Frame& frame, const Strip& strip) {
  const T* values = frame.at<T>(instruction.operands[0]);
  T* result = frame.at<T>(instruction.result);
  const int64_t columns = strip.columns.count;
  for (int64_t row = 0; row < strip.rows.count; ++row, result += columns) {
    const T of_row = values[kFrom == kAlongRows ? row : 0];
#pragma omp simd
    for (int64_t column = 0; column < columns; ++column) result[column] = kFrom == kAlongRows ? of_row : values[column];
  }
}

}  // namespace

Function load_strided(DType element, Isa isa) {
  return ir::with_element_type(element, [&]<class T>(T) { return widest<T, strided<T, false>>(isa); });
}

Function store_strided(DType element, Isa isa) {
  return ir::with_element_type(element, [&]<class T>(T) { return widest<T, strided<T, true>>(isa); });
}

Function load_gathered(DType element) {
  return ir::with_element_type(element, []<class T>(T) -> Function { return irregular<T, false>; });
}

Function store_scattered(DType element) {
  return ir::with_element_type(element, []<class T>(T) -> Function { return irregular<T, true>; });
}

Function broadcast(DType type, Axes from, Isa isa) {
  return with_arithmetic_type(type, [&]<class T>(T) {
    if (from == kUniform) return widest<T, fill<Lane<T>>>(isa);
    return from == kAlongRows ? widest<T, repeat<Lane<T>, kAlongRows>>(isa)
                              : widest<T, repeat<Lane<T>, kAlongColumns>>(isa);
  });
}

}  // namespace stoker::cpu::instructions
