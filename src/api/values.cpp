#include "api/values.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <optional>

#include "api/boundary.h"
#include "base/files.h"
#include "ir/element_type.h"
#include "onnx/reader.h"
#include "stoker.h"

namespace stoker::api {
namespace {

using nvinfer1::DataType;

template <class From, class To>
void convert_each(const void* from, void* to, size_t count) {
  for (size_t index = 0; index < count; ++index) {
    From element;
    std::memcpy(&element, static_cast<const std::byte*>(from) + index * sizeof(From), sizeof(From));
    const To converted = scalar::convert<To>(element);
    std::memcpy(static_cast<std::byte*>(to) + index * sizeof(To), &converted, sizeof(To));
  }
}

class HostMemory final : public nvinfer1::IHostMemory {
 public:
  HostMemory(Bytes bytes, Log log) : bytes_(std::move(bytes)), log_(std::move(log)) {}

  const Bytes& bytes() const { return bytes_; }
  bool save(const char* path) const noexcept {
    return attempt(log_, __func__, [&] { os::replace_file(required(path, "the path"), bytes_.span()); });
  }

  void* data() const noexcept override { return const_cast<std::byte*>(bytes_.data()); }
  size_t size() const noexcept override { return bytes_.size(); }
  DataType type() const noexcept override { return DataType::kINT8; }

 private:
  Bytes bytes_;
  Log log_;
};

}  // namespace

DType to_element_type(DataType type) {
  return type == DataType::kINT4 ? DType::i4 : type == DataType::kFP4 ? DType::f4e2m1 : to_dtype(type);
}

std::vector<double> to_numbers(const HostTensor& tensor) {
  std::vector<double> numbers(tensor.count());
  convertElements(to_data_type(tensor.dtype), tensor.data.data(), kDOUBLE, numbers.data(), numbers.size());
  return numbers;
}

HostTensor to_tensor(const nvinfer1::Weights& weights) {
  if (weights.count == 0) return {.shape = {0}};
  const DType dtype = to_dtype(weights.type);
  STOKER_CHECK(weights.count > 0, "the weights have a count of {}", weights.count);
  const int64_t bytes = element_count(std::array<int64_t, 2>{weights.count, size_of(dtype)});
  return {dtype, {weights.count}, Bytes::copy(required(weights.values, "the address of the weights"), bytes)};
}

nvinfer1::Weights to_weights(const HostTensor& tensor) {
  return {to_data_type(tensor.dtype), tensor.data.data(), tensor.count()};
}

network::Network read_model(const void* model, size_t size, const char* path) {
  if (size > 0) required(model, "the model");
  std::optional<std::string> folder;
  if (path != nullptr) folder = std::filesystem::absolute(path).parent_path();
  return onnx::read(Bytes::copy(model, size), folder);
}

nvinfer1::IHostMemory* to_host_memory(Bytes bytes, const Log& log) { return new HostMemory(std::move(bytes), log); }

const Bytes& bytes_of(const nvinfer1::IHostMemory& memory) { return static_cast<const HostMemory&>(memory).bytes(); }

}  // namespace stoker::api

namespace stoker {

bool save(const nvinfer1::IHostMemory& engineFile, const char* path) noexcept {
  return static_cast<const api::HostMemory&>(engineFile).save(path);
}

bool saveBytes(const void* blob, size_t size, const char* path, nvinfer1::ILogger& logger) noexcept {
  return api::attempt(api::log_to(logger), __func__,
                      [&] { os::replace_file(api::required(path, "the path"), api::to_span(blob, size)); });
}

TypeInfo getTypeInfo(nvinfer1::DataType type) noexcept {
  const std::optional<DType> dtype = find_dtype(type);
  if (!dtype) return {};
  const DTypeInfo& row = info(*dtype);
  return {row.label, static_cast<TypeKind>(row.kind), row.bytes};
}

bool convertElements(nvinfer1::DataType fromType, const void* from, nvinfer1::DataType toType, void* to,
                     size_t count) noexcept {
  return api::attempt({}, __func__, [&] {
    ir::with_element_type(to_dtype(fromType), [&]<class From>(From) {
      ir::with_element_type(to_dtype(toType), [&]<class To>(To) { api::convert_each<From, To>(from, to, count); });
    });
  });
}

}  // namespace stoker
