// What an engine file holds.
#pragma once

#include <optional>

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

Bytes write_lasting(const Lasting& lasting, WeightsWriter& weights);
/// The network's weights share the storage of the sections.
Lasting read_lasting(const Sections& sections);

Bytes write_disposable(const Provenance& provenance, const plan::Answers& answers);
/// Fills `answers`. Nothing if the section is of a kind that this release does not know.
std::optional<Provenance> read_disposable(const Bytes& section, plan::Answers& answers);

}  // namespace stoker::engine::file
