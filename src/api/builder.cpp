#include "engine/builder.h"

#include <memory>
#include <string>
#include <vector>

#include "api/boundary.h"
#include "api/config.h"
#include "api/network.h"
#include "api/resources.h"
#include "api/runtime.h"
#include "api/values.h"
#include "engine/placement.h"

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

class Builder final : public WithResources<IBuilder> {
 public:
  using WithResources::WithResources;

  INetworkDefinition* createNetworkV2(NetworkDefinitionCreationFlags flags) noexcept override {
    constexpr uint32_t kStronglyTyped = 1U << static_cast<int>(NetworkDefinitionCreationFlag::kSTRONGLY_TYPED);
    return guard(log(), __func__, nullptr, [&] {
      STOKER_CHECK(flags < 2 * kStronglyTyped, "the flags {:#x} include one that is unknown", flags);
      return new Network(flags, channel().branch());
    });
  }

  IBuilderConfig* createBuilderConfig() noexcept override { return create<Config>(log(), __func__, log()); }

  IOptimizationProfile* createOptimizationProfile() noexcept override {
    return guard(log(), __func__, nullptr,
                 [&] { return profiles_.emplace_back(std::make_shared<Profile>(log())).get(); });
  }

  IHostMemory* buildSerializedNetwork(INetworkDefinition& network, IBuilderConfig& config) noexcept override {
    return guard(log(), __func__, nullptr, [&] {
      return to_host_memory(build(static_cast<Network&>(network), static_cast<Config&>(config)), log());
    });
  }

  ICudaEngine* buildEngineWithConfig(INetworkDefinition& network, IBuilderConfig& config) noexcept override {
    return guard(log(), __func__, nullptr, [&] {
      auto& settings = static_cast<Config&>(config);
      const Bytes file = build(static_cast<Network&>(network), settings);
      return new Engine(engine::Engine::load(file, placement_of(settings), log()), channel().branch());
    });
  }

  bool platformHasFastFp16() const noexcept override { return default_target().is_gpu(); }
  bool platformHasFastInt8() const noexcept override { return default_target().is_gpu(); }
  bool platformHasTf32() const noexcept override { return default_target().has_tf32(); }

 private:
  /// A GPU that cannot be used has nothing; the build then says why.
  static ir::Target default_target() noexcept {
    return guard({}, __func__, ir::Target(), [] { return engine::device_for_build({}, {})->target(); });
  }

  engine::Placement placement_of(Config& config) const {
    engine::Placement placement = config.placement();
    placement.allocator = allocator();
    return placement;
  }

  Bytes build(Network& network, Config& config) const {
    const os::ThreadLimit limit(getMaxThreads());
    const Commission commission = commission_of(network, config);
    PhaseReporter reporter(config.getProgressMonitor());
    return engine::build(commission.network, commission.options, placement_of(config), log(),
                         std::bind_front(&PhaseReporter::report, &reporter), config.reuse());
  }

  std::vector<std::shared_ptr<Profile>> profiles_;
};

}  // namespace
}  // namespace stoker::api

nvinfer1::IBuilder* nvinfer1::createInferBuilder(ILogger& logger) noexcept {
  return stoker::api::create_with<stoker::api::Builder>(logger);
}
