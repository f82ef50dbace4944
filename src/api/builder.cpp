#include "engine/builder.h"

#include <memory>
#include <string>
#include <vector>

#include "api/boundary.h"
#include "api/config.h"
#include "api/network.h"
#include "api/runtime.h"
#include "api/values.h"

namespace stoker::api {

using namespace nvinfer1;

namespace {

/// Retells the builder's counts as the starts, steps and finishes that a monitor expects.
class PhaseReporter : Interface {
 public:
  explicit PhaseReporter(IProgressMonitor* monitor) : monitor_(monitor) {}
  ~PhaseReporter() { finish(); }

  bool report(const std::string& phase, int done, int total) {
    if (monitor_ == nullptr) return true;
    if (phase != phase_ || total != total_ || done < done_) {
      finish();
      phase_ = phase;
      total_ = total;
      monitor_->phaseStart(phase_.c_str(), nullptr, total);
    }
    while (done_ < done)
      if (!monitor_->stepComplete(phase_.c_str(), done_++)) return false;
    return true;
  }

 private:
  void finish() {
    if (!phase_.empty()) monitor_->phaseFinish(phase_.c_str());
    done_ = 0;
  }

  IProgressMonitor* monitor_;
  std::string phase_;
  int done_ = 0;
  int total_ = 0;
};

class Builder final : public IBuilder {
 public:
  explicit Builder(Log log) : log_(std::move(log)) {}

  INetworkDefinition* createNetworkV2(NetworkDefinitionCreationFlags flags) noexcept override {
    constexpr uint32_t kStronglyTyped = 1U << static_cast<int>(NetworkDefinitionCreationFlag::kSTRONGLY_TYPED);
    return guard(log_, __func__, nullptr, [&] {
      STOKER_CHECK(flags < 2 * kStronglyTyped, "the flags {:#x} include one that is unknown", flags);
      return new Network((flags & kStronglyTyped) != 0, log_);
    });
  }

  IBuilderConfig* createBuilderConfig() noexcept override { return create<Config>(log_, __func__, log_); }

  IOptimizationProfile* createOptimizationProfile() noexcept override {
    return guard(log_, __func__, nullptr,
                 [&] { return profiles_.emplace_back(std::make_shared<Profile>(log_)).get(); });
  }

  IHostMemory* buildSerializedNetwork(INetworkDefinition& network, IBuilderConfig& config) noexcept override {
    return guard(log_, __func__, nullptr, [&] {
      return to_host_memory(build(static_cast<Network&>(network), static_cast<Config&>(config)), log_);
    });
  }

  ICudaEngine* buildEngineWithConfig(INetworkDefinition& network, IBuilderConfig& config) noexcept override {
    return guard(log_, __func__, nullptr, [&] {
      auto& settings = static_cast<Config&>(config);
      const Bytes file = build(static_cast<Network&>(network), settings);
      return new Engine(engine::Engine::load(file, settings.placement(), log_), log_);
    });
  }

 private:
  Bytes build(Network& network, Config& config) const {
    const Commission commission = commission_of(network, config);
    PhaseReporter reporter(config.getProgressMonitor());
    return engine::build(commission.network, commission.options, config.placement(), log_,
                         std::bind_front(&PhaseReporter::report, &reporter));
  }

  Log log_;
  std::vector<std::shared_ptr<Profile>> profiles_;
};

}  // namespace
}  // namespace stoker::api

nvinfer1::IBuilder* nvinfer1::createInferBuilder(ILogger& logger) noexcept {
  return stoker::api::create_with<stoker::api::Builder>(logger);
}
