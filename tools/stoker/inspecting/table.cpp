#include "inspecting/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace command {
namespace {

std::string printable(std::string_view text) {
  std::string result;
  for (const unsigned char letter : text)
    result += std::iscntrl(letter) ? fmt::format("\\x{:02x}", letter) : std::string(1, static_cast<char>(letter));
  return result;
}

}  // namespace

std::string abridged(std::string_view text) {
  const std::string beginning = fmt::format("{:.100}", text);
  return beginning == text ? beginning : fmt::format("{}... ({} bytes)", beginning, text.size());
}

void print_table(std::string_view title, Table rows) {
  if (rows.empty()) return;
  std::vector<size_t> widths;
  for (std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    std::ranges::transform(row, row.begin(), printable);
    for (size_t column = 0; column + 1 < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  fmt::print("{}\n", printable(title));
  for (const std::vector<std::string>& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      fmt::print("  {:{}}", row[column], column + 1 < row.size() ? widths[column] : 0);
    fmt::print("\n");
  }
  fmt::print("\n");
}

}  // namespace command
