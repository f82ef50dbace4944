#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/host_tensor.h"
#include "onnx/message.h"

namespace stoker::onnx {

/// The type for a TensorProto code. Throws if Stoker has none.
DType element_type(int64_t code, const std::string& tensor_name);

/// Decodes TensorProtos, wherever their data is stored.
class TensorReader {
 public:
  /// External data is named relative to the first folder. Once links are followed, it must lie inside one of them.
  explicit TensorReader(std::vector<std::filesystem::path> folders) : folders_(std::move(folders)) {}

  HostTensor dense(const Message& tensor);
  HostTensor sparse(const Message& tensor);

  /// The files of external data that have been read, by their names in the model.
  const std::map<std::string, Bytes>& files() const { return files_; }

 private:
  Bytes external_data(const Message& tensor, size_t size);
  const Bytes& file(const std::string& location);

  std::vector<std::filesystem::path> folders_;
  std::map<std::string, Bytes> files_;
  size_t made_dense_ = 0;  ///< In bytes.
};

}  // namespace stoker::onnx
