// The input is read as a .npy file and as a .npz file. An array that is accepted must have the bytes for its shape.
#include "data/numpy.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

namespace {

void check(const command::Array& array) {
  if (array.bytes.size() != command::byte_size(array.type, array.shape)) std::abort();
}

/// A path that leads to these bytes, in memory.
std::string as_file(std::string_view bytes) {
  static const int file = memfd_create("input", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) std::abort();
  return "/proc/self/fd/" + std::to_string(file);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (bytes.starts_with("PK"))
    for (const command::NamedArray& member : command::read_arrays(as_file(bytes))) check(member.array);
  else
    check(command::read_npy(bytes));
  return 0;
} catch (const std::runtime_error&) {
  return 0;
}
