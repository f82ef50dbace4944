#include "flags/syntax.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <utility>

namespace command {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

/// Removes the first pair, and the comma after it.
std::pair<std::string_view, std::string_view> take_pair(std::string_view& text) {
  const bool quoted = text.starts_with('\'');
  const size_t name_end = quoted ? text.find("':", 1) : text.rfind(':', std::min(text.find(','), text.find(":'")));
  if (name_end == kNowhere) fail("expected name:value, found '{}'", text.substr(0, text.find(',')));
  const std::string_view name = text.substr(0, name_end).substr(quoted ? 1 : 0);
  text.remove_prefix(name_end + (quoted ? 2 : 1));
  const size_t closing = text.starts_with('\'') ? text.find('\'', 1) : kNowhere;
  const std::string_view value = text.substr(0, text.find(',', closing == kNowhere ? 0 : closing));
  text = trimmed(text.substr(std::min(value.size() + 1, text.size())));
  const bool is_in_quotes = closing != kNowhere && closing + 1 == trimmed(value).size();
  return {name, is_in_quotes ? value.substr(1, closing - 1) : trimmed(value)};
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    pieces.push_back(trimmed(text.substr(start, end - start)));
    start = end + 1;
  }
  return pieces;
}

int64_t parse_extent(std::string_view text) {
  int64_t extent = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), extent);
  if (error != std::errc() || end != text.end() || extent < 0)
    fail("expected an extent of 0 or more, found '{}'", text);
  return extent;
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  if (text.empty() || text == "scalar") return shape;
  for (const std::string_view extent : split(text, 'x')) shape.push_back(parse_extent(extent));
  return shape;
}

size_t parse_size(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  std::string_view unit = end == text.end() ? "M" : std::string_view(end, text.end());
  if (unit.substr(1) == "B" || unit.substr(1) == "iB") unit = unit.substr(0, 1);
  const size_t power =
      unit.size() == 1 ? std::string_view("BKMGT").find(static_cast<char>(std::toupper(unit[0]))) : kNowhere;
  const double bytes = power == kNowhere ? -1 : std::ldexp(number, 10 * static_cast<int>(power));
  if (error != std::errc() || !(bytes >= 0 && bytes < 0x1p63))
    fail("expected a size such as 512, 64K or 1.5G, found '{}'", text);
  return static_cast<size_t>(bytes);
}

std::map<std::string, std::string> parse_pairs(std::string_view text) {
  std::map<std::string, std::string> pairs;
  while (!text.empty()) {
    const auto [name, value] = take_pair(text);
    if (!pairs.emplace(name, value).second) fail("'{}' is given twice", name);
  }
  return pairs;
}

bool matches(std::string_view pattern, std::string_view name) {
  const size_t star = pattern.find('*');
  if (star == kNowhere) return pattern == name;
  return name.size() + 1 >= pattern.size() && name.starts_with(pattern.substr(0, star)) &&
         name.ends_with(pattern.substr(star + 1));
}

}  // namespace command
