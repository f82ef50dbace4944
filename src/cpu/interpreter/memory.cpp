#include "cpu/elements.h"
#include "cpu/interpreter/instructions.h"

namespace stoker::cpu::instructions {
namespace {

bool inside(scalar::i64 offset, scalar::i64 count) { return offset >= 0 && offset < count; }

/// The offsets of a strided access. In an arm that is not taken they may be anything, so the arithmetic wraps.
struct Progression {
  scalar::i64 start;
  scalar::i64 stride;

  Progression(const Instruction& instruction, const Frame& frame, Strip strip)
      : start(frame.integer(instruction.operands[1])), stride(frame.integer(instruction.operands[2])) {
    start = (*this)[strip.first];
  }
  scalar::i64 operator[](scalar::i64 lane) const { return scalar::add(start, scalar::mul(stride, lane)); }
  bool contiguous_inside(int lanes, scalar::i64 count) const {
    return stride == 1 && start >= 0 && start <= count - lanes;
  }
};

template <class Element>
struct Access {
  using Value = Arithmetic<Element>;

  const Instruction& instruction;
  const Frame& frame;
  Strip strip;
  Element* slot = static_cast<Element*>(frame.slots[instruction.immediate]);
  scalar::i64 count = frame.integer(instruction.operands[0]);

  void load_at(const auto& offsets) const {
    Value* __restrict values = frame.at<Value>(instruction.result);
    for (int lane = 0; lane < strip.lanes; ++lane)
      values[lane] = inside(offsets[lane], count) ? read_element<Element>(slot, offsets[lane]) : Value{};
  }
  void store_at(const auto& offsets) const {
    const Value* values = frame.at<Value>(instruction.operands[3]);
    for (int lane = 0; lane < strip.lanes; ++lane)
      if (inside(offsets[lane], count)) slot[offsets[lane]] = scalar::convert<Element>(values[lane]);
  }

  void load_strided() const {
    const Progression offsets(instruction, frame, strip);
    if (!offsets.contiguous_inside(strip.lanes, count)) return load_at(offsets);
    Value* __restrict values = frame.at<Value>(instruction.result);
    for (int lane = 0; lane < strip.lanes; ++lane) values[lane] = read_element<Element>(slot + offsets.start, lane);
  }
  void store_strided() const {
    const Progression offsets(instruction, frame, strip);
    if (!offsets.contiguous_inside(strip.lanes, count)) return store_at(offsets);
    const Value* values = frame.at<Value>(instruction.operands[3]);
    Element* __restrict first = slot + offsets.start;
    for (int lane = 0; lane < strip.lanes; ++lane) first[lane] = scalar::convert<Element>(values[lane]);
  }
  void load_gathered() const { load_at(frame.at<scalar::i64>(instruction.operands[1])); }
  void store_scattered() const { store_at(frame.at<scalar::i64>(instruction.operands[1])); }
};

template <class Element, auto kMethod>
void access(const Instruction& instruction, const Frame& frame, Strip strip) {
  (Access<Element>{instruction, frame, strip}.*kMethod)();
}

}  // namespace

Function load_strided(DType element) {
  return ir::with_element_type(element, []<class T>(T) -> Function { return access<T, &Access<T>::load_strided>; });
}

Function load_gathered(DType element) {
  return ir::with_element_type(element, []<class T>(T) -> Function { return access<T, &Access<T>::load_gathered>; });
}

Function store_strided(DType element) {
  return ir::with_element_type(element, []<class T>(T) -> Function { return access<T, &Access<T>::store_strided>; });
}

Function store_scattered(DType element) {
  return ir::with_element_type(element, []<class T>(T) -> Function { return access<T, &Access<T>::store_scattered>; });
}

}  // namespace stoker::cpu::instructions
