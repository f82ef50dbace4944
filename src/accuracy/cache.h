// TensorRT's calibration cache: a header, then "name: scale" lines, with each scale as the hex bits of a float.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace stoker::accuracy {

/// The largest magnitude that is kept of each tensor, by its name.
using Ranges = std::map<std::string, float>;

/// Leaves out a tensor whose scale is zero or not finite. An error names the line.
Ranges read_cache(std::string_view text);
std::string write_cache(const Ranges& ranges, std::string_view algorithm);

/// The range as it comes back from a cache, so that an engine is the same whether it was calibrated or read one.
float as_cached(double range);

}  // namespace stoker::accuracy
