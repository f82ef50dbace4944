#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"

namespace stoker::onnx {

/// The bytes are not a protobuf message.
struct Malformed : Error {
  Malformed(const char* cause, bool ends_early) : Error(cause), ends_early(ends_early) {}
  bool ends_early;
};

/// A protobuf message whose fields are asked for by number. What it returns shares the storage of its bytes.
class Message {
 public:
  explicit Message(const Bytes& bytes);

  size_t size() const { return size_; }
  bool has(int number) const { return last(number) != nullptr; }

  // A field that is absent reads as zero or empty.
  int64_t integer(int number) const;
  float real(int number) const;
  Bytes bytes(int number) const;
  std::string text(int number) const { return std::string(bytes(number).text()); }
  Message message(int number) const { return Message(bytes(number)); }

  // Repeated fields, packed or not.
  std::vector<int64_t> integers(int number) const;
  /// The bytes of a field of floats or doubles, end to end.
  Bytes reals(int number) const;
  std::vector<std::string> texts(int number) const;
  std::vector<Message> messages(int number) const;

 private:
  struct Field {
    int number;
    std::optional<int64_t> varint;
    Bytes payload;
  };

  const Field* last(int number) const;

  size_t size_;
  std::vector<Field> fields_;
};

}  // namespace stoker::onnx
