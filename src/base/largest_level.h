#pragma once

#include "base/dtype.h"

namespace stoker {

/// What a scale maps the peak of a tensor to, in INT8, UINT8 or FP8.
constexpr float largest_level(DType dtype) { return dtype == DType::i8 ? 127 : dtype == DType::u8 ? 255 : 448; }

}  // namespace stoker
