// What an engine file and a timing cache hold.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/bytes.h"
#include "engine/file/container.h"
#include "ir/target.h"
#include "network/network.h"
#include "network/options.h"
#include "plan/answers.h"

namespace stoker::engine::file {

struct Lasting {
  network::Network network;
  network::BuildOptions options;
  bool for_gpu = false;
};

/// What the answers of the disposable part were found for.
struct Provenance {
  ir::Target target;
  bool target_requested = false;  ///< By name, rather than found in the machine.
};

/// What a choice of tactic holds for.
struct Conditions {
  std::string device;  ///< And the release, in words for a message.
  std::string options;

  auto operator<=>(const Conditions&) const = default;
};

/// The content of a timing cache.
struct Findings {
  std::map<Conditions, std::map<Hash, std::string>> choices;
  std::map<Hash, Bytes> binaries;
};

Bytes write_lasting(const Lasting& lasting, WeightsWriter& weights);
/// The network's weights share the storage of the sections.
Lasting read_lasting(const Sections& sections);

Bytes write_disposable(const Provenance& provenance, const plan::Answers& answers);
/// Fills `answers`. Nothing if the section is of a kind that this release does not know.
std::optional<Provenance> read_disposable(const Bytes& section, plan::Answers& answers);

/// A whole timing cache file.
Bytes write_findings(const Findings& findings);
/// Throws if the file is not a timing cache, or is damaged. The binaries share its storage.
Findings read_findings(const Bytes& file);

}  // namespace stoker::engine::file
