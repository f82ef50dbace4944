#include "disposable_generated.h"
#include "engine/file/contents.h"
#include "engine/file/flat.h"

namespace stoker::engine::file {
namespace {

using flatbuffers::FlatBufferBuilder;

constexpr std::string_view kFindingsMagic = "\x89STOKER TIMING\r\n";
static_assert(kFindingsMagic.size() % alignof(std::max_align_t) == 0);

auto write(FlatBufferBuilder& out, const std::map<Hash, std::string>& choices) {
  return mapped(choices, [&](const auto& entry) {
    const schema::Key key(entry.first.low, entry.first.high);
    return schema::CreateChoice(out, &key, out.CreateSharedString(entry.second));
  });
}

auto write(FlatBufferBuilder& out, const std::map<Hash, Bytes>& binaries) {
  return mapped(binaries, [&](const auto& entry) {
    const schema::Key key(entry.first.low, entry.first.high);
    const Bytes& binary = entry.second;
    out.ForceVectorAlignment(binary.size(), 1, alignof(std::max_align_t));  // a driver reads it where it lies
    return schema::CreateBinary(out, &key,
                                out.CreateVector(reinterpret_cast<const uint8_t*>(binary.data()), binary.size()));
  });
}

Hash key_of(const auto* entry) { return {entry->key()->low(), entry->key()->high()}; }

Bytes content_of(const schema::Binary* binary, const Bytes& section) {
  const auto* first = reinterpret_cast<const std::byte*>(binary->data()->data());
  return section.slice(first - section.data(), binary->data()->size());
}

bool is_known_schema(const Bytes& section) {
  constexpr size_t kIdentifierEnd = 8;
  return section.size() >= kIdentifierEnd && schema::DisposableBufferHasIdentifier(section.data());
}

std::string checksum_of(const Bytes& body) { return hash_of(body.span()).hex(); }

}  // namespace

Bytes write_disposable(const Provenance& provenance, const plan::Answers& answers) {
  FlatBufferBuilder out;
  const auto choices = write(out, answers.choices.entries());
  const auto binaries = write(out, answers.binaries.entries());
  const ir::Target& built_for = provenance.target;
  const auto target = schema::CreateTarget(out, built_for.architecture, built_for.multiprocessors,
                                           built_for.shared_bytes, provenance.target_requested);
  schema::FinishDisposableBuffer(out, schema::CreateDisposableDirect(out, STOKER_RELEASE, target, &choices, &binaries));
  return bytes_of(out);
}

std::optional<Provenance> read_disposable(const Bytes& section, plan::Answers& answers) {
  if (!is_known_schema(section)) return std::nullopt;
  const auto& root = verified_root<schema::Disposable>(section, "disposable");
  for (const schema::Choice* choice : *root.choices()) answers.choices.insert(key_of(choice), choice->tactic()->str());
  for (const schema::Binary* binary : *root.binaries())
    answers.binaries.insert(key_of(binary), content_of(binary, section));
  const schema::Target& target = *root.target();
  return Provenance{{target.architecture(), target.multiprocessors(), target.shared_bytes()}, target.requested()};
}

Bytes write_findings(const Findings& findings) {
  FlatBufferBuilder out;
  const auto shelves = mapped(findings.choices, [&](const auto& entry) {
    const auto choices = write(out, entry.second);
    return schema::CreateShelfDirect(out, entry.first.device.c_str(), entry.first.options.c_str(), &choices);
  });
  const auto binaries = write(out, findings.binaries);
  out.Finish(schema::CreateFindingsDirect(out, &shelves, &binaries), schema::DisposableIdentifier());
  const Bytes body = bytes_of(out);
  return Bytes::adopt(std::string(kFindingsMagic).append(checksum_of(body)).append(body.text()));
}

Findings read_findings(const Bytes& file) {
  STOKER_CHECK(file.text().starts_with(kFindingsMagic), "it is not one of Stoker's");
  const size_t checksum_bytes = checksum_of({}).size();
  const size_t start = std::min(file.size(), kFindingsMagic.size() + checksum_bytes);
  const Bytes body = file.slice(start, file.size() - start);
  STOKER_CHECK(file.text().substr(kFindingsMagic.size(), checksum_bytes) == checksum_of(body),
               "it is damaged or truncated");
  STOKER_CHECK(is_known_schema(body), "it was written by another release");

  const auto& root = verified_root<schema::Findings>(body, "timing cache");
  Findings findings;
  for (const schema::Shelf* shelf : *root.shelves()) {
    auto& choices = findings.choices[{shelf->device()->str(), shelf->options()->str()}];
    for (const schema::Choice* choice : *shelf->choices()) choices[key_of(choice)] = choice->tactic()->str();
  }
  for (const schema::Binary* binary : *root.binaries()) findings.binaries[key_of(binary)] = content_of(binary, body);
  return findings;
}

}  // namespace stoker::engine::file
