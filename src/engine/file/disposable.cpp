#include "disposable_generated.h"
#include "engine/file/contents.h"
#include "engine/file/flat.h"

namespace stoker::engine::file {

Bytes write_disposable(const Provenance& provenance, const plan::Answers& answers) {
  flatbuffers::FlatBufferBuilder out;
  const auto choices = mapped(answers.choices.entries(), [&](const auto& entry) {
    const schema::Key key(entry.first.low, entry.first.high);
    return schema::CreateChoice(out, &key, out.CreateSharedString(entry.second));
  });
  const auto binaries = mapped(answers.binaries.entries(), [&](const auto& entry) {
    const schema::Key key(entry.first.low, entry.first.high);
    const Bytes& binary = entry.second;
    out.ForceVectorAlignment(binary.size(), 1, alignof(std::max_align_t));  // a driver reads it where it lies
    return schema::CreateBinary(out, &key,
                                out.CreateVector(reinterpret_cast<const uint8_t*>(binary.data()), binary.size()));
  });
  const ir::Target& built_for = provenance.target;
  const auto target = schema::CreateTarget(out, built_for.architecture, built_for.multiprocessors,
                                           built_for.shared_bytes, provenance.target_requested);
  schema::FinishDisposableBuffer(out, schema::CreateDisposableDirect(out, STOKER_RELEASE, target, &choices, &binaries));
  return bytes_of(out);
}

std::optional<Provenance> read_disposable(const Bytes& section, plan::Answers& answers) {
  constexpr size_t kIdentifierEnd = 8;
  if (section.size() < kIdentifierEnd || !schema::DisposableBufferHasIdentifier(section.data())) return std::nullopt;
  const auto& root = verified_root<schema::Disposable>(section, "disposable");
  const auto hash = [](const schema::Key* key) { return Hash{key->low(), key->high()}; };
  for (const schema::Choice* choice : *root.choices())
    answers.choices.insert(hash(choice->key()), choice->tactic()->str());
  for (const schema::Binary* binary : *root.binaries()) {
    const auto* first = reinterpret_cast<const std::byte*>(binary->data()->data());
    answers.binaries.insert(hash(binary->key()), section.slice(first - section.data(), binary->data()->size()));
  }
  const schema::Target& target = *root.target();
  return Provenance{{target.architecture(), target.multiprocessors(), target.shared_bytes()}, target.requested()};
}

}  // namespace stoker::engine::file
