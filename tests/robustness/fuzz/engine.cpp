// The input is an engine file. Its sections are packed again, so that the checksums hold whatever they contain.
#include "engine/engine.h"

#include <array>
#include <cstring>

#include "engine/file/container.h"
#include "modest.h"

namespace {

using namespace stoker;

Bytes with_right_checksums(const Bytes& file) {
  constexpr size_t kRangesOffset = 48;  // see docs/engine-format.md
  std::array<uint64_t, 6> ranges{};
  std::memcpy(ranges.data(), file.slice(kRangesOffset, sizeof ranges).data(), sizeof ranges);
  engine::file::WeightsWriter weights;
  weights.add(file.slice(ranges[2], ranges[3]));
  const Bytes packed = engine::file::pack(file.slice(ranges[0], ranges[1]), weights, file.slice(ranges[4], ranges[5]));
  return Bytes::copy(packed.data(), packed.size());  // on the heap, where reading past the end shows
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Bytes file = Bytes::copy(data, size);
  try {
    test::load_and_run(with_right_checksums(file));
  } catch (const Error&) {
  }
  try {
    engine::file::unpack(file);
  } catch (const Error&) {
  }
  return 0;
}
