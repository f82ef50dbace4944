#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace stoker {

/// Immutable bytes that keep their owner alive. Copies and slices share the storage.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::shared_ptr<const void> owner, std::span<const std::byte> bytes)
      : owner_(std::move(owner)), bytes_(bytes) {}

  /// Takes over a vector or a string.
  template <class Container>
  static Bytes adopt(Container container) {
    auto owner = std::make_shared<const Container>(std::move(container));
    return {owner, std::as_bytes(std::span(std::data(*owner), std::size(*owner)))};
  }

  static Bytes copy(const void* data, size_t size);

  const std::byte* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  std::span<const std::byte> span() const { return bytes_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data()), size()}; }

  /// Throws if the range is not inside these bytes.
  Bytes slice(size_t offset, size_t size) const;

 private:
  std::shared_ptr<const void> owner_;
  std::span<const std::byte> bytes_;
};

}  // namespace stoker
