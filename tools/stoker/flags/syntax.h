// trtexec's syntax for the values of flags.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "data/array.h"

namespace command {

/// Spaces around each piece are dropped.
std::vector<std::string_view> split(std::string_view text, char separator);

int64_t parse_extent(std::string_view text);
/// "1x3x224x224", or "scalar" or nothing.
Shape parse_shape(std::string_view text);
/// MiB, unless it ends in B, K, M, G or T, which "B" or "iB" may follow. The units are powers of 1024.
size_t parse_size(std::string_view text);

/// "name:value,'quoted:name':'quoted, value'". A pair with no quotes is split at its last colon.
std::map<std::string, std::string> parse_pairs(std::string_view text);

/// Whether the name is the pattern, in which one * stands for any text.
bool matches(std::string_view pattern, std::string_view name);

}  // namespace command
