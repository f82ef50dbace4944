// The input is the value of a flag such as --shapes or --memPoolSize.
#include <cstdlib>

#include "flags/syntax.h"

namespace {

void read_as_shape(const std::string& text) {
  const command::Shape shape = command::parse_shape(text);
  if (command::parse_shape(command::describe(shape)) != shape) std::abort();
  if (command::to_shape(command::to_dims(shape)) != shape) std::abort();
  command::byte_size(nvinfer1::DataType::kFLOAT, shape);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  for (const auto& [name, value] : command::parse_pairs({reinterpret_cast<const char*>(data), size})) {
    command::matches(name, value);
    if (name.starts_with("workspace"))
      command::parse_size(value);
    else
      read_as_shape(value);
  }
  return 0;
} catch (const std::runtime_error&) {
  return 0;
}
