#include "base/bytes.h"

#include <vector>

#include "base/error.h"

namespace stoker {

Bytes Bytes::copy(const void* data, size_t size) {
  const auto* first = static_cast<const std::byte*>(data);
  return adopt(std::vector<std::byte>(first, first + size));
}

Bytes Bytes::slice(size_t offset, size_t size) const {
  STOKER_CHECK(offset <= bytes_.size() && size <= bytes_.size() - offset,
               "{} bytes at offset {} were wanted, but there are only {}", size, offset, bytes_.size());
  return {owner_, bytes_.subspan(offset, size)};
}

}  // namespace stoker
