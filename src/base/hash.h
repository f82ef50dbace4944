#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace stoker {

/// A 128-bit content hash, wide enough to stand for the content. It is the same in every process.
struct Hash {
  uint64_t low = 0;
  uint64_t high = 0;

  auto operator<=>(const Hash&) const = default;
  std::string hex() const;
};

Hash hash_of(std::span<const std::byte> bytes);
inline Hash hash_of(std::string_view text) { return hash_of(std::as_bytes(std::span(text))); }
Hash combine(Hash first, Hash second);

}  // namespace stoker

template <>
struct std::hash<stoker::Hash> {
  size_t operator()(const stoker::Hash& hash) const noexcept { return hash.low; }
};
