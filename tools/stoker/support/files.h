#pragma once

#include <string>
#include <string_view>

namespace command {

/// Errors name the path and the cause.
std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view bytes);

}  // namespace command
