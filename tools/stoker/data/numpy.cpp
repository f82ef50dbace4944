#include "data/numpy.h"

#include <fmt/ranges.h>
#include <zip.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <memory>

#include "flags/syntax.h"
#include "support/files.h"

namespace command {
namespace {

using nvinfer1::DataType;

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::array kNumpyTypes{DataType::kFLOAT, DataType::kHALF, stoker::kDOUBLE,  DataType::kBOOL,
                                 DataType::kINT8,  stoker::kINT16,  DataType::kINT32, DataType::kINT64,
                                 DataType::kUINT8, stoker::kUINT16, stoker::kUINT32,  stoker::kUINT64};

struct NotNumbers : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Such as "f4".
std::string type_code(DataType type) {
  const stoker::TypeInfo info = stoker::getTypeInfo(type);
  return fmt::format("{}{}", "fiub"[static_cast<int>(info.kind)], info.bytes);
}

DataType type_from_code(std::string_view code) {
  if (code == "V2") return DataType::kBF16;  // How ml_dtypes saves it.
  const auto* found = std::ranges::find(kNumpyTypes, code, type_code);
  if (found == kNumpyTypes.end())
    throw NotNumbers(fmt::format("expected numbers or booleans, found NumPy's type '{}'", code));
  return *found;
}

/// Removes the first `size` bytes and returns them.
std::string_view take(std::string_view& file, size_t size) {
  if (file.size() < size) fail("the .npy header is cut short");
  const std::string_view taken = file.substr(0, size);
  file.remove_prefix(size);
  return taken;
}

/// The header is a Python dictionary. Returns the text of a key's value between `open` and `close`.
std::string_view header_field(std::string_view header, std::string_view key, std::string_view open,
                              std::string_view close) {
  const size_t start = header.find_first_not_of(' ', std::min(header.find(':', header.find(key)), header.size()) + 1);
  if (start != std::string_view::npos && header.substr(start).starts_with(open)) {
    header.remove_prefix(start + open.size());
    if (const size_t end = header.find_first_of(close); end != std::string_view::npos) return header.substr(0, end);
  }
  fail("the .npy header has no plain {}", key);
}

void swap_byte_order(Array& array) {
  const int width = stoker::getTypeInfo(array.type).bytes;
  for (auto element = array.bytes.begin(); element != array.bytes.end(); element += width)
    std::reverse(element, element + width);
}

void reorder_from_column_major(Array& array) {
  const size_t width = stoker::getTypeInfo(array.type).bytes;
  std::string row_major(array.bytes.size(), '\0');
  for (size_t from = 0; from * width < row_major.size(); ++from) {
    size_t to = 0;
    size_t rest = from;
    for (const int64_t extent : array.shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&row_major[to * width], &array.bytes[from * width], width);
  }
  array.bytes = std::move(row_major);
}

std::string to_npy(const Array& array) {
  constexpr size_t kAlignment = 64;
  constexpr size_t kPreambleBytes = kMagic.size() + 4;
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{})}}", type_code(array.type),
                                   fmt::join(array.shape, ", "), array.shape.size() == 1 ? "," : "");
  header.append(kAlignment - 1 - (kPreambleBytes + header.size()) % kAlignment, ' ') += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  return std::string(kMagic) + version_and_length + header + array.bytes;
}

/// Memory is taken as the data comes, since the stated size may be anything. The library checks the sum at the end.
std::string read_member(zip_file_t& member, const zip_stat_t& entry) {
  std::string bytes;
  std::array<char, 1 << 16> piece;
  zip_int64_t count = 0;
  while (bytes.size() <= entry.size && (count = zip_fread(&member, piece.data(), piece.size())) > 0)
    bytes.append(piece.data(), count);
  if (count < 0 || bytes.size() != entry.size) fail("'{}' is damaged", entry.name);
  return bytes;
}

std::vector<NamedArray> read_npz(const std::string& path) {
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) {
    read_file(path);  // It may know a better reason.
    fail("it is not a .npz file");
  }
  std::vector<NamedArray> arrays;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t entry;
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(zip_fopen_index(archive.get(), index, 0),
                                                                   zip_fclose);
    if (!member || zip_stat_index(archive.get(), index, 0, &entry) != 0) fail("{}", zip_strerror(archive.get()));
    const std::string bytes = read_member(*member, entry);
    const std::string name = entry.name;
    try {
      arrays.push_back({name.substr(0, name.rfind(".npy")), read_npy(bytes)});
    } catch (const NotNumbers&) {
      // Such as a label or a path. No model can want it.
    }
  }
  return arrays;
}

}  // namespace

DataType numpy_type_for(DataType type) {
  if (std::ranges::count(kNumpyTypes, type) != 0) return type;
  return stoker::getTypeInfo(type).kind == stoker::TypeKind::kREAL ? DataType::kFLOAT : DataType::kINT8;
}

bool is_npy(std::string_view file) { return file.starts_with(kMagic); }

Array read_npy(std::string_view file) {
  if (!is_npy(file)) fail("it is not a .npy file");
  const int version = static_cast<unsigned char>(take(file, kMagic.size() + 2)[kMagic.size()]);
  if (version < 1 || version > 3) fail("expected .npy format 1, 2 or 3, found {}", version);
  const std::string_view length_bytes = take(file, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  const std::string_view header = take(file, length);

  const std::string_view type = header_field(header, "'descr'", "'", "'");
  Array array{.type = type_from_code(type.substr(type.empty() ? 0 : 1)), .bytes = std::string(file)};
  for (const std::string_view extent : split(header_field(header, "'shape'", "(", ")"), ','))
    if (!extent.empty()) array.shape.push_back(parse_extent(extent));
  to_dims(array.shape);  // refuses too many axes
  if (const size_t expected = byte_size(array.type, array.shape); file.size() != expected)
    fail("expected {} bytes of data for {}, found {}", expected, describe(array.type, array.shape), file.size());

  if (type.starts_with('>')) swap_byte_order(array);
  if (header_field(header, "'fortran_order'", "", " ,}") == "True") reorder_from_column_major(array);
  return array;
}

std::vector<NamedArray> read_arrays(const std::string& path) try {
  if (path.ends_with(".npy")) return {{path, read_npy(read_file(path))}};
  return read_npz(path);
} catch (const std::runtime_error& failure) {
  fail("cannot read '{}': {}", path, failure.what());
}

void write_npz(const std::string& path, const std::vector<NamedArray>& arrays) {
  int code = 0;
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, &code),
                                                   zip_discard);
  if (!archive) fail("cannot write '{}': it is not a regular file, or may not be replaced", path);
  const auto check = [&](bool succeeded) {
    if (!succeeded) fail("cannot write '{}': {}", path, zip_strerror(archive.get()));
  };

  std::deque<std::string> members;  // The archive reads them when it is closed.
  for (const auto& [name, array] : arrays) {
    const DataType type = numpy_type_for(array.type);
    const std::string& member =
        members.emplace_back(type == array.type ? to_npy(array) : to_npy(converted(array, type)));
    zip_source_t* source = zip_source_buffer(archive.get(), member.data(), member.size(), 0);
    const zip_int64_t index = zip_file_add(archive.get(), (name + ".npy").c_str(), source, ZIP_FL_OVERWRITE);
    if (index < 0) zip_source_free(source);
    check(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  check(zip_close(archive.get()) == 0);
  std::ignore = archive.release();
}

}  // namespace command
