#pragma once

#include "base/dtype.h"
#include "base/error.h"
#include "ir/scalar.h"

namespace stoker::ir {

/// Calls `work` with a zero of the C++ type that stands for `dtype`.
template <class Work>
auto with_element_type(DType dtype, Work work) {
  switch (dtype) {
#define STOKER_CASE(type) \
  case DType::type:       \
    return work(scalar::type{})
    STOKER_CASE(f32);
    STOKER_CASE(f16);
    STOKER_CASE(bf16);
    STOKER_CASE(f64);
    STOKER_CASE(boolean);
    STOKER_CASE(i8);
    STOKER_CASE(i16);
    STOKER_CASE(i32);
    STOKER_CASE(i64);
    STOKER_CASE(u8);
    STOKER_CASE(u16);
    STOKER_CASE(u32);
    STOKER_CASE(u64);
    STOKER_CASE(f8e4m3);
    STOKER_CASE(f8e4m3uz);
    STOKER_CASE(f8e5m2);
    STOKER_CASE(f8e5m2uz);
    STOKER_CASE(u4);
    STOKER_CASE(i4);
    STOKER_CASE(f4e2m1);
    STOKER_CASE(f8e8m0);
    STOKER_CASE(u2);
    STOKER_CASE(i2);
    STOKER_CASE(f6e2m3);
    STOKER_CASE(f6e3m2);
#undef STOKER_CASE
  }
  fail("element type {} is unknown", static_cast<int>(dtype));
}

}  // namespace stoker::ir
