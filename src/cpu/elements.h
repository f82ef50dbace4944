#pragma once

#include <type_traits>

#include "ir/element_type.h"

namespace stoker::cpu {

/// The C++ type of ir::arithmetic_type.
template <class Element>
using Arithmetic = std::conditional_t<
    scalar::kEncoded<Element> && !scalar::kSmallInteger<Element>, scalar::f32,
    std::conditional_t<scalar::kReal<Element> || std::is_same_v<Element, bool> || std::is_same_v<Element, scalar::u64>,
                       Element, scalar::i64>>;

/// As ir::with_element_type, for the few types that an Expr may have.
auto with_arithmetic_type(DType dtype, auto work) {
  return ir::with_element_type(dtype, [&]<class Element>(Element) { return work(Arithmetic<Element>{}); });
}

/// Any byte but zero is true: a caller's buffer may hold values that a C++ bool may not.
template <class Element>
Arithmetic<Element> read_element(const void* buffer, int64_t position) {
  using Stored = std::conditional_t<std::is_same_v<Element, bool>, scalar::u8, Element>;
  return scalar::convert<Arithmetic<Element>>(static_cast<const Stored*>(buffer)[position]);
}

}  // namespace stoker::cpu
