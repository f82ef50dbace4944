// What both FlatBuffers of an engine file are read and written with.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <algorithm>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"

namespace stoker::engine::file {

/// A vector of what `convert` makes of each item.
auto mapped(const auto& items, auto convert) {
  std::vector<decltype(convert(*items.begin()))> results;
  results.reserve(items.size());
  for (const auto& item : items) results.push_back(convert(item));
  return results;
}

template <class Root>
const Root& verified_root(const Bytes& section, const char* name) {
  const auto* data = reinterpret_cast<const uint8_t*>(section.data());
  constexpr int kMostDepth = 256;  // each level of subgraphs takes four
  const auto most_tables = static_cast<flatbuffers::uoffset_t>(section.size());
  STOKER_CHECK(section.size() < FLATBUFFERS_MAX_BUFFER_SIZE &&
                   flatbuffers::Verifier(data, section.size(), kMostDepth, most_tables).VerifyBuffer<Root>(nullptr),
               "the engine file is damaged: its {} part is malformed", name);
  return *flatbuffers::GetRoot<Root>(data);
}

inline Bytes bytes_of(const flatbuffers::FlatBufferBuilder& finished) {
  return Bytes::copy(finished.GetBufferPointer(), finished.GetSize());
}

}  // namespace stoker::engine::file
