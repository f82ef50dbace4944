#include "engine/file/container.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string_view>

#include "base/error.h"
#include "base/git_lfs.h"
#include "base/hash.h"
#include "base/os.h"

namespace stoker::engine::file {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x89STOKER\n";
constexpr size_t kAlignment = 64;
/// Copies and checksums go block by block, so that all cores share them. The checksum depends on this size.
constexpr size_t kBlockBytes = size_t{4} << 20;

/// The same in every format version, so that any release can tell a newer file from a damaged one.
struct Preamble {
  std::array<char, 8> magic;
  uint64_t version;
  uint64_t file_size;
  uint64_t checksum;  ///< Of the fields above.

  uint64_t expected_checksum() const {
    return hash_of(std::as_bytes(std::span(this, 1)).first(offsetof(Preamble, checksum))).low;
  }
};

struct Range {
  uint64_t offset;
  uint64_t size;

  Range followed_by(size_t bytes) const { return {(offset + size + kAlignment - 1) / kAlignment * kAlignment, bytes}; }
};

struct Header {
  Preamble preamble;
  Hash checksum;  ///< Of the rest of the file.
  Range lasting, weights, disposable;
};
static_assert(sizeof(Header) == 96);

size_t block_count(size_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes; }

void for_each_block(std::span<const std::byte> bytes,
                    const std::function<void(size_t, std::span<const std::byte>)>& work) {
  os::parallel_for(static_cast<int64_t>(block_count(bytes.size())), [&](size_t block) {
    work(block, bytes.subspan(block * kBlockBytes, std::min(kBlockBytes, bytes.size() - block * kBlockBytes)));
  });
}

Hash checksum_of(std::span<const std::byte> file) {
  const std::span<const std::byte> covered = file.subspan(offsetof(Header, lasting));
  std::vector<Hash> hashes(block_count(covered.size()));
  for_each_block(covered, [&](size_t block, std::span<const std::byte> bytes) { hashes[block] = hash_of(bytes); });
  return hash_of(std::as_bytes(std::span(hashes)));
}

void copy_to(std::byte* to, std::span<const std::byte> from) {
  for_each_block(from, [&](size_t block, std::span<const std::byte> bytes) {
    std::memcpy(to + block * kBlockBytes, bytes.data(), bytes.size());
  });
}

/// The size of a 32-bit length and as many bytes of JSON, if the file begins with those; otherwise 0.
size_t json_prefix_size(std::string_view file) {
  uint32_t length = 0;
  if (file.size() > sizeof length) std::memcpy(&length, file.data(), sizeof length);
  const std::string_view json = file.substr(std::min(sizeof length, file.size()), length);
  return json.size() == length && json.starts_with('{') && json.ends_with('}') ? sizeof length + length : 0;
}

/// Says what a file without the magic is, where that can be told.
[[noreturn]] void refuse_foreign(std::string_view file) {
  const size_t prefix = json_prefix_size(file);
  file.remove_prefix(prefix);
  STOKER_CHECK(!file.starts_with(kMagic),
               "the engine has JSON metadata in front of it, as Ultralytics writes; load it through Ultralytics, or "
               "skip the first {} bytes",
               prefix);
  STOKER_CHECK(!file.starts_with("ftrt") && !file.starts_with("ptrt"),
               "this is a TensorRT engine, which Stoker cannot load; build the engine again from its ONNX model");
  refuse_lfs_pointer(file, "this");
  fail("this is not a Stoker engine: it does not begin with an engine's signature{}",
       file.starts_with('\x08') ? "; if it is an ONNX model, build an engine from it first" : "");
}

Header read_header(const Bytes& file) {
  STOKER_CHECK(!file.empty(), "the engine file is empty");
  if (!kMagic.starts_with(file.text().substr(0, kMagic.size()))) refuse_foreign(file.text());
  STOKER_CHECK(file.size() >= sizeof(Preamble), "the engine file is truncated: it has only {} bytes", file.size());

  Header header{};
  std::memcpy(static_cast<void*>(&header), file.data(), std::min(sizeof header, file.size()));
  const Preamble& preamble = header.preamble;
  STOKER_CHECK(preamble.checksum == preamble.expected_checksum(),
               "the engine file is damaged: its header does not match its checksum");
  STOKER_CHECK(preamble.version <= kFormatVersion,
               "the engine file is too new: its format version is {}, and this release reads up to {}; upgrade Stoker, "
               "or build the engine again",
               preamble.version, kFormatVersion);
  STOKER_CHECK(file.size() >= preamble.file_size, "the engine file is truncated: it has {} of its {} bytes",
               file.size(), preamble.file_size);
  STOKER_CHECK(file.size() == preamble.file_size && file.size() >= sizeof header,
               "the engine file is damaged: it has {} bytes, and its header says {}", file.size(), preamble.file_size);
  return header;
}

}  // namespace

size_t WeightsWriter::add(const Bytes& data) {
  const auto [entry, fresh] = offsets_.try_emplace({data.data(), data.size()}, Range{0, size()}.followed_by(0).offset);
  if (fresh) pieces_.push_back({entry->second, data});
  return entry->second;
}

Bytes pack(const Bytes& lasting, const WeightsWriter& weights, const Bytes& disposable) {
  Header header{};
  header.lasting = Range{0, sizeof header}.followed_by(lasting.size());
  header.weights = header.lasting.followed_by(weights.size());
  header.disposable = header.weights.followed_by(disposable.size());
  const size_t size = header.disposable.offset + header.disposable.size;
  std::ranges::copy(kMagic, header.preamble.magic.begin());
  header.preamble.version = kFormatVersion;
  header.preamble.file_size = size;
  header.preamble.checksum = header.preamble.expected_checksum();

  const std::shared_ptr<std::byte> file = os::allocate_pages(size);
  std::memcpy(file.get(), &header, sizeof header);
  copy_to(file.get() + header.lasting.offset, lasting.span());
  os::parallel_for(std::ssize(weights.pieces()), [&](size_t k) {
    const WeightsWriter::Piece& piece = weights.pieces()[k];
    copy_to(file.get() + header.weights.offset + piece.offset, piece.data.span());
  });
  copy_to(file.get() + header.disposable.offset, disposable.span());
  const Hash checksum = checksum_of({file.get(), size});
  std::memcpy(file.get() + offsetof(Header, checksum), &checksum, sizeof checksum);
  return {file, {file.get(), size}};
}

Sections unpack(const Bytes& file) {
  const Header header = read_header(file);
  STOKER_CHECK(header.checksum == checksum_of(file.span()),
               "the engine file is damaged: its content does not match its checksum");
  const auto section = [&](const Range& range) {
    STOKER_CHECK(
        range.offset % kAlignment == 0 && range.offset <= file.size() && range.size <= file.size() - range.offset,
        "the engine file is damaged: a section is out of place");
    return file.slice(range.offset, range.size);
  };
  return {section(header.lasting), section(header.weights), section(header.disposable)};
}

bool is_aligned(const Bytes& file) { return reinterpret_cast<uintptr_t>(file.data()) % alignof(std::max_align_t) == 0; }

Bytes aligned_copy(std::span<const std::byte> file) {
  const std::shared_ptr<std::byte> copy = os::allocate_pages(file.size());
  copy_to(copy.get(), file);
  return {copy, {copy.get(), file.size()}};
}

}  // namespace stoker::engine::file
