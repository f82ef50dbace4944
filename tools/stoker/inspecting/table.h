#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace command {

using Table = std::vector<std::vector<std::string>>;

/// The beginning of a long text, such as a vocabulary, and its size.
std::string abridged(std::string_view text);

/// Prints aligned columns under a title, or nothing if there are no rows. Control characters are spelled out.
void print_table(std::string_view title, Table rows);

}  // namespace command
