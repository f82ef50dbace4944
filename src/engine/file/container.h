// The outer layer of an engine file: a header with checksums, and three sections. docs/engine-format.md specifies it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "base/bytes.h"

namespace stoker::engine::file {

constexpr uint32_t kFormatVersion = 1;

struct Sections {
  Bytes lasting;
  Bytes weights;
  Bytes disposable;
};

/// Collects the weights section without copying anything.
class WeightsWriter {
 public:
  struct Piece {
    size_t offset;
    Bytes data;
  };

  /// Returns the offset in the section. The same storage is written once.
  size_t add(const Bytes& data);
  std::span<const Piece> pieces() const { return pieces_; }
  size_t size() const { return pieces_.empty() ? 0 : pieces_.back().offset + pieces_.back().data.size(); }

 private:
  std::vector<Piece> pieces_;
  std::map<std::pair<const std::byte*, size_t>, size_t> offsets_;
};

Bytes pack(const Bytes& lasting, const WeightsWriter& weights, const Bytes& disposable);

/// Slices of `file`, which is aligned as `aligned_copy` leaves it. Throws if the file is not an engine, or is
/// truncated, damaged or too new.
Sections unpack(const Bytes& file);

/// Whether sections, and the weights in them, would lie at the alignment that they were written for.
bool is_aligned(const Bytes& file);
/// Copies on all cores.
Bytes aligned_copy(std::span<const std::byte> file);

}  // namespace stoker::engine::file
