#include "engine/copier.h"

#include <gtest/gtest.h>

#include <numeric>

#include "cpu/device.h"

namespace stoker::test {
namespace {

using engine::Copier;

TEST(Copier, MovesEveryPieceAndNothingBeyond) {
  const auto device = cpu::open_device();
  Copier copier(*device, nullptr);
  constexpr size_t kPiece = Copier::kPieceBytes / sizeof(int);
  for (const size_t count : {size_t{0}, size_t{1}, 17 * kPiece + 5, 2 * kPiece}) {
    std::vector<int> source(count + 1, -1), on_device(source), back(source);
    std::iota(source.begin(), source.end() - 1, 0);
    copier.upload(on_device.data(), source.data(), count * sizeof(int));
    copier.download(back.data(), on_device.data(), count * sizeof(int));
    EXPECT_TRUE(on_device == source && back == source) << count;
  }
}

}  // namespace
}  // namespace stoker::test
