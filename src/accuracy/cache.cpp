#include "accuracy/cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>

#include "NvInferVersion.h"
#include "base/error.h"
#include "base/git_lfs.h"
#include "base/largest_level.h"

namespace stoker::accuracy {
namespace {

constexpr float kLargestLevel = largest_level(DType::i8);
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kLineEnds = "\r\n";
constexpr std::string_view kBlanks(" \t\0", 3);

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of(kLineEnds));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
  return line.substr(0, line.find_last_not_of(kBlanks) + 1);
}

}  // namespace

Ranges read_cache(std::string_view text) {
  refuse_lfs_pointer(text, "the calibration cache");
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  STOKER_CHECK(
      take_line(text).starts_with("TRT-"),
      "the calibration cache must be UTF-8 text, and start with a line such as TRT-101600-EntropyCalibration2");
  Ranges ranges;
  for (int number = 2; !text.empty(); ++number) {
    const std::string_view line = take_line(text);
    if (line.empty()) continue;
    const size_t colon = line.rfind(':');
    const std::string_view digits = line.substr(std::min(line.find_first_not_of(kBlanks, colon + 1), line.size()));
    uint32_t bits = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), bits, 16);
    const float range = std::bit_cast<float>(bits) * kLargestLevel;
    STOKER_CHECK(
        colon != std::string_view::npos && error == std::errc() && end == digits.end() &&
            (digits.size() == 8 || bits == 0) && !(range < 0),
        "line {} of the calibration cache must be a name, a colon and a positive scale in 8 hex digits, but it "
        "is '{:.100}'",
        number, line);
    if (std::isnormal(range)) ranges[std::string(line.substr(0, colon))] = range;
  }
  return ranges;
}

std::string write_cache(const Ranges& ranges, std::string_view algorithm) {
  std::string text = fmt::format("TRT-{}-{}\n", NV_TENSORRT_VERSION, algorithm);
  for (const auto& [name, range] : ranges)
    if (name.find_first_of(kLineEnds) == std::string::npos)  // such a name would be read as two lines
      text += fmt::format("{}: {:08x}\n", name, std::bit_cast<uint32_t>(range / kLargestLevel));
  return text;
}

float as_cached(double range) { return static_cast<float>(range) / kLargestLevel * kLargestLevel; }

}  // namespace stoker::accuracy
