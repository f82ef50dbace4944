#include "onnx/message.h"

#include <protozero/pbf_reader.hpp>

#include <algorithm>
#include <cstring>

namespace stoker::onnx {
namespace {

template <class Decode>
void translating_errors(const Decode& decode) {
  try {
    decode();
  } catch (const protozero::end_of_buffer_exception&) {
    throw Malformed("a field runs past the end", true);
  } catch (const protozero::exception&) {
    throw Malformed("its bytes are not protobuf", false);
  }
}

}  // namespace

Message::Message(const Bytes& bytes) : size_(bytes.size()) {
  const char* const start = bytes.text().data();
  translating_errors([&] {
    protozero::pbf_reader reader(start, bytes.size());
    while (reader.next()) {
      Field& field = fields_.emplace_back(Field{static_cast<int>(reader.tag())});
      if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        field.varint = reader.get_int64();
      } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        const protozero::data_view view = reader.get_view();
        field.payload = bytes.slice(view.data() - start, view.size());
      } else {
        const size_t before = reader.length();
        reader.skip();
        field.payload = bytes.slice(bytes.size() - before, before - reader.length());
      }
    }
  });
}

const Message::Field* Message::last(int number) const {
  const auto found = std::ranges::find(fields_.rbegin(), fields_.rend(), number, &Field::number);
  return found == fields_.rend() ? nullptr : &*found;
}

int64_t Message::integer(int number) const { return has(number) ? last(number)->varint.value_or(0) : 0; }

Bytes Message::bytes(int number) const { return has(number) ? last(number)->payload : Bytes(); }

float Message::real(int number) const {
  float value = 0;
  if (has(number)) std::memcpy(&value, bytes(number).slice(0, sizeof value).data(), sizeof value);
  return value;
}

std::vector<int64_t> Message::integers(int number) const {
  std::vector<int64_t> values;
  translating_errors([&] {
    for (const Field& field : fields_) {
      if (field.number != number) continue;
      if (field.varint) values.push_back(*field.varint);
      const char* next = field.payload.text().data();
      const char* const end = next + field.payload.size();
      while (next != end) values.push_back(static_cast<int64_t>(protozero::decode_varint(&next, end)));
    }
  });
  return values;
}

Bytes Message::reals(int number) const {
  if (std::ranges::count(fields_, number, &Field::number) <= 1) return bytes(number);
  std::string joined;
  for (const Field& field : fields_)
    if (field.number == number) joined += field.payload.text();
  return Bytes::adopt(std::move(joined));
}

std::vector<std::string> Message::texts(int number) const {
  std::vector<std::string> values;
  for (const Field& field : fields_)
    if (field.number == number) values.emplace_back(field.payload.text());
  return values;
}

std::vector<Message> Message::messages(int number) const {
  std::vector<Message> values;
  for (const Field& field : fields_)
    if (field.number == number) values.emplace_back(field.payload);
  return values;
}

}  // namespace stoker::onnx
