#include "onnx/tensor_reader.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "base/git_lfs.h"
#include "base/os.h"
#include "onnx/schema.h"

namespace stoker::onnx {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "ONNX's tensors are used where they lie");

constexpr size_t kMostMadeDense = size_t{4} << 30;

/// Data in the repeated field for its type. Types narrower than their field, halves included, are its low bits.
Bytes typed_data(const Message& tensor, DType dtype) {
  if (dtype == DType::f32) return tensor.reals(schema::tensor::float_data);
  if (dtype == DType::f64) return tensor.reals(schema::tensor::double_data);
  const int field = dtype == DType::i64                          ? schema::tensor::int64_data
                    : dtype == DType::u32 || dtype == DType::u64 ? schema::tensor::uint64_data
                                                                 : schema::tensor::int32_data;
  const size_t width = size_of(dtype);
  std::string data;
  for (const int64_t value : tensor.integers(field)) data.append(reinterpret_cast<const char*>(&value), width);
  return Bytes::adopt(std::move(data));
}

size_t packed_size(int64_t count, DType dtype) { return (count * info(dtype).bits + 7) / 8; }

/// Gives each element of under 8 bits a byte. In the file they follow each other, lowest bits first.
Bytes unpacked(const Bytes& packed, int64_t count, int bits) {
  std::vector<std::byte> elements(count);
  const auto byte_at = [&](int64_t bit) { return std::to_integer<unsigned>(packed.data()[bit / 8]); };
  for (int64_t k = 0; k < count; ++k) {
    const unsigned window = byte_at(k * bits) | byte_at(k * bits + bits - 1) << 8;
    elements[k] = static_cast<std::byte>(window >> k * bits % 8 & ((1U << bits) - 1));
  }
  return Bytes::adopt(std::move(elements));
}

size_t parse_size(const std::string& text) {
  size_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  STOKER_CHECK(error == std::errc() && end == text.data() + text.size(), "'{}' is not a number of bytes", text);
  return value;
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  const fs::path relative = fs::weakly_canonical(path).lexically_relative(fs::weakly_canonical(folder));
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace

DType element_type(int64_t code, const std::string& tensor_name) {
  constexpr int64_t kString = 8;
  const std::optional<DType> dtype = dtype_from_onnx(code);
  STOKER_CHECK(code != kString, "the tensor '{}' holds strings, which are not supported", tensor_name);
  STOKER_CHECK(dtype, "the tensor '{}' has ONNX's element type {}, which is not supported", tensor_name, code);
  return *dtype;
}

HostTensor TensorReader::dense(const Message& tensor) {
  const std::string name = tensor.text(schema::tensor::name);
  HostTensor result{element_type(tensor.integer(schema::tensor::data_type), name),
                    tensor.integers(schema::tensor::dims)};
  try {
    const int bits = info(result.dtype).bits;
    const bool is_external = tensor.integer(schema::tensor::data_location) != 0;
    // In a repeated field, 6-bit elements are not packed.
    const bool is_packed = bits < 8 && (bits != 6 || is_external || tensor.has(schema::tensor::raw_data));
    const size_t size = is_packed ? packed_size(result.count(), result.dtype) : result.count() * size_of(result.dtype);
    result.data = is_external                            ? external_data(tensor, size)
                  : tensor.has(schema::tensor::raw_data) ? tensor.bytes(schema::tensor::raw_data)
                                                         : typed_data(tensor, result.dtype);
    STOKER_CHECK(result.data.size() == size, "{} {} takes {} bytes, but {} are stored", to_string(result.shape),
                 info(result.dtype).label, size, result.data.size());
    if (is_packed) result.data = unpacked(result.data, result.count(), bits);
  } catch (const std::runtime_error& error) {
    fail("the tensor '{}': {}", name, error.what());
  }
  return result;
}

HostTensor TensorReader::sparse(const Message& tensor) {
  const HostTensor values = dense(tensor.message(schema::sparse_tensor::values));
  const HostTensor indices = dense(tensor.message(schema::sparse_tensor::indices));
  const Extents shape = tensor.integers(schema::sparse_tensor::dims);
  // A value's place is one row-major position, or one coordinate for each axis.
  const Extents limits = indices.shape.size() == 1 ? Extents{element_count(shape)} : shape;
  STOKER_CHECK(indices.dtype == DType::i64 && indices.count() == values.count() * limits.size(),
               "a sparse tensor's indices do not match its {} values", values.count());

  const size_t width = size_of(values.dtype);
  made_dense_ += element_count(shape) * width;
  STOKER_CHECK(made_dense_ <= kMostMadeDense,
               "the sparse tensors, the last of shape {}, take more than {} GiB when dense", to_string(shape),
               kMostMadeDense >> 30);
  const std::shared_ptr<std::byte> data = os::allocate_pages(element_count(shape) * width);
  const std::byte* next_index = indices.data.data();
  for (int64_t item = 0; item < values.count(); ++item) {
    int64_t position = 0;
    for (const int64_t limit : limits) {
      int64_t coordinate = 0;
      std::memcpy(&coordinate, next_index, sizeof coordinate);
      next_index += sizeof coordinate;
      STOKER_CHECK(coordinate >= 0 && coordinate < limit, "a sparse tensor of shape {} has the index {}",
                   to_string(shape), coordinate);
      position = position * limit + coordinate;
    }
    std::memcpy(data.get() + position * width, values.data.data() + item * width, width);
  }
  return {values.dtype, shape, {data, {data.get(), element_count(shape) * width}}};
}

Bytes TensorReader::external_data(const Message& tensor, size_t size) {
  std::string location;
  size_t offset = 0;
  for (const Message& entry : tensor.messages(schema::tensor::external_data)) {
    const std::string key = entry.text(schema::entry::key);
    const std::string value = entry.text(schema::entry::value);
    if (key == "location") location = value;
    if (key == "offset") offset = parse_size(value);
    if (key == "length") size = parse_size(value);
  }
  const Bytes& whole = file(location);
  STOKER_CHECK(offset <= whole.size() && size <= whole.size() - offset,
               "its data is {} bytes at offset {} of '{}', but that file has only {}", size, offset, location,
               whole.size());
  return whole.slice(offset, size);
}

const Bytes& TensorReader::file(const std::string& location) {
  if (!files_.contains(location)) {
    STOKER_CHECK(!folders_.empty(), "its data is in the file '{}', but the model's folder is not known", location);
    STOKER_CHECK(location.find('\0') == std::string::npos, "the name of its data's file holds a null character");
    const fs::path path = folders_.front() / location;
    STOKER_CHECK(std::ranges::any_of(folders_, [&](const fs::path& folder) { return is_inside(path, folder); }),
                 "its data is in '{}', which is outside the model's folder", location);
    const Bytes content = os::map_file(path);
    refuse_lfs_pointer(content.text(), fmt::format("its data's file '{}'", location));
    files_.emplace(location, content);
  }
  return files_.at(location);
}

}  // namespace stoker::onnx
