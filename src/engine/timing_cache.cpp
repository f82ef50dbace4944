#include "engine/timing_cache.h"

#include <algorithm>

namespace stoker::engine {
namespace {

/// All that decides which tactics compete, and how the winner is found.
file::Conditions conditions_of(const plan::Device& device, const plan::Settings& settings) {
  const ir::Target& target = device.target();
  const plan::TacticRequest& request = settings.request;
  return {
      fmt::format("{}{} under Stoker {}", target.name(),
                  target.is_gpu() ? fmt::format(" with {} multiprocessors", target.multiprocessors) : "",
                  STOKER_RELEASE),
      fmt::format("present={} effort={} cublas_lt={} cudnn={} hopper={} workspace={}", device.present(), request.effort,
                  request.cublas_lt, request.cudnn, request.hopper, settings.workspace_limit.value_or(UINT64_MAX))};
}

}  // namespace

TimingCache::TimingCache(std::span<const std::byte> file, const Log& log) {
  try {
    if (!file.empty()) findings_ = file::read_findings(file::aligned_copy(file));
  } catch (const Error& error) {
    log(Severity::warning, "The timing cache is ignored, and a new one is started: {}", error.what());
  }
}

Bytes TimingCache::serialize() const { return file::write_findings(copy()); }

void TimingCache::add(const TimingCache& other) {
  file::Findings added = other.copy();
  const std::lock_guard lock(mutex_);
  for (auto& [conditions, choices] : added.choices) findings_.choices[conditions].merge(choices);
  findings_.binaries.merge(added.binaries);
}

void TimingCache::clear() {
  const std::lock_guard lock(mutex_);
  findings_ = {};
}

void TimingCache::recall(const plan::Device& device, const plan::Settings& settings, plan::Answers& answers) const {
  const file::Conditions now = conditions_of(device, settings);
  file::Findings known = copy();
  const auto is_foreign = [&](const auto& entry) { return entry.first.device != now.device; };
  if (!known.choices.empty() && std::ranges::all_of(known.choices, is_foreign))
    settings.log(Severity::warning, "The timing cache is ignored: it is for {}, and this build is for {}",
                 known.choices.begin()->first.device, now.device);
  for (const auto& [key, tactic] : known.choices[now]) answers.choices.insert(key, tactic);
  for (const auto& [key, binary] : known.binaries) answers.binaries.insert(key, binary);
}

void TimingCache::remember(const plan::Device& device, const plan::Settings& settings, const plan::Answers& answers,
                           bool with_binaries) {
  const std::lock_guard lock(mutex_);
  auto& choices = findings_.choices[conditions_of(device, settings)];
  for (const auto& [key, tactic] : answers.choices.entries()) choices[key] = tactic;
  if (!with_binaries) return;
  for (const auto& [key, binary] : answers.binaries.entries()) findings_.binaries[key] = binary;
}

file::Findings TimingCache::copy() const {
  const std::lock_guard lock(mutex_);
  return findings_;
}

}  // namespace stoker::engine
