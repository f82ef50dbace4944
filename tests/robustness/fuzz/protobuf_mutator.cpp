// Changes a message field by field, so that lengths stay right and most of what is made gets past the reader.
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <array>
#include <random>
#include <string>
#include <vector>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace {

using protozero::pbf_wire_type;

constexpr std::array<int64_t, 20> kEdges{0,         1,         2,         3,         -1,        -2,       -3,
                                         7,         8,         31,        64,        65,        255,      65536,
                                         INT32_MAX, INT32_MIN, 1LL << 32, 1LL << 62, INT64_MAX, INT64_MIN};

struct Field {
  uint32_t tag = 0;
  pbf_wire_type type = pbf_wire_type::length_delimited;
  int64_t number = 0;
  std::string bytes;          ///< Of a field that is no message.
  std::vector<Field> fields;  ///< Of one that reads as a message.
};

Field parsed(uint32_t tag, const std::string& bytes, int depth = 0) try {
  constexpr int kMostDepth = 32;
  if (depth > kMostDepth) return {.tag = tag, .bytes = bytes};
  Field message{tag};
  for (protozero::pbf_reader reader(bytes); reader.next();) {
    const uint32_t inner = reader.tag();
    if (reader.wire_type() == pbf_wire_type::length_delimited)
      message.fields.push_back(parsed(inner, reader.get_string(), depth + 1));
    else if (reader.wire_type() == pbf_wire_type::varint)
      message.fields.push_back({inner, pbf_wire_type::varint, reader.get_int64()});
    else if (reader.wire_type() == pbf_wire_type::fixed32)
      message.fields.push_back({inner, pbf_wire_type::fixed32, reader.get_fixed32()});
    else
      return {.tag = tag, .bytes = bytes};
  }
  return message;
} catch (const protozero::exception&) {
  return {.tag = tag, .bytes = bytes};
}

std::string content_of(const Field& message) {
  std::string bytes = message.bytes;
  protozero::pbf_writer writer(bytes);
  for (const Field& field : message.fields) {
    if (field.type == pbf_wire_type::varint)
      writer.add_int64(field.tag, field.number);
    else if (field.type == pbf_wire_type::fixed32)
      writer.add_fixed32(field.tag, static_cast<uint32_t>(field.number));
    else
      writer.add_bytes(field.tag, content_of(field));
  }
  return bytes;
}

struct Place {
  std::vector<Field>* siblings;
  size_t position;
  uint64_t path;  ///< Fields with the same tags down from the root mean the same kind of thing.

  Field& field() const { return (*siblings)[position]; }
  auto iterator() const { return siblings->begin() + static_cast<ptrdiff_t>(position); }
};

void list_places(Field& message, uint64_t path, std::vector<Place>& places) {
  for (size_t position = 0; position < message.fields.size(); ++position) {
    places.push_back({&message.fields, position, path * 61 + message.fields[position].tag});
    list_places(message.fields[position], places.back().path, places);
  }
}

class Mutation {
 public:
  Mutation(const uint8_t* data, size_t size, unsigned seed) : root_(parsed(0, {data, data + size})), random_(seed) {
    list_places(root_, 0, places_);
  }

  bool is_possible() const { return !places_.empty(); }

  void change_a_field() {
    const Place place = any_of(places_);
    Field& field = place.field();
    const unsigned kind = random_() % 10;
    if (kind == 0)
      place.siblings->erase(place.iterator());
    else if (kind == 1)
      place.siblings->insert(place.iterator(), Field(field));
    else if (kind == 2 || !field.fields.empty())
      borrow_from(*this);
    else if (field.type == pbf_wire_type::varint)
      field.number = kind < 6 ? static_cast<int64_t>(random_() % 28) : any_of(kEdges);
    else if (field.type == pbf_wire_type::fixed32)
      field.number ^= int64_t{1} << random_() % 32;
    else
      change_bytes(field.bytes);
  }

  /// Puts one of the donor's fields beside one of its kind, or in that one's place.
  void borrow_from(const Mutation& donor) {
    const Place given = any_of(donor.places_);
    std::vector<Place> alike;
    for (const Place& place : places_)
      if (place.path == given.path) alike.push_back(place);
    if (alike.empty()) return;
    const Place place = any_of(alike);
    Field copy = given.field();
    if (random_() % 3 == 0)
      place.siblings->insert(place.iterator(), std::move(copy));
    else
      place.field() = std::move(copy);
  }

  size_t write(uint8_t* out, size_t most) const {
    const std::string bytes = content_of(root_).substr(0, most);
    std::ranges::copy(bytes, out);
    return bytes.size();
  }

 private:
  template <class Items>
  typename Items::value_type any_of(const Items& items) {
    return items[random_() % items.size()];
  }

  void change_bytes(std::string& bytes) {
    const size_t size = bytes.size();
    if (size != 0 && size % sizeof(int64_t) == 0) {  // as in a tensor of sizes or axes
      const int64_t edge = any_of(kEdges);
      bytes.replace(random_() % size / sizeof edge * sizeof edge, sizeof edge, reinterpret_cast<const char*>(&edge),
                    sizeof edge);
      return;
    }
    bytes.resize(size + random_() % 2 * 8 + (size == 0 ? 1 : 0));
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  }

  Field root_;
  std::vector<Place> places_;
  std::minstd_rand random_;
};

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  Mutation mutation(data, size, seed);
  if (!mutation.is_possible() || seed % 16 == 0) return LLVMFuzzerMutate(data, size, most);
  mutation.change_a_field();
  return mutation.write(data, most);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other, size_t other_size,
                                            uint8_t* out, size_t most, unsigned seed) {
  Mutation mutation(data, size, seed);
  const Mutation donor(other, other_size, seed);
  if (donor.is_possible()) mutation.borrow_from(donor);
  return mutation.write(out, most);
}
