#include "engine/builder.h"

#include <algorithm>

#include "base/laps.h"
#include "engine/blueprint.h"
#include "engine/file/contents.h"
#include "engine/narrow_weights.h"
#include "engine/placement.h"
#include "engine/timing_cache.h"
#include "network/structure.h"

namespace stoker::engine {
namespace {

bool is_bf16(const network::Tensor& tensor) {
  return tensor.weights ? tensor.weights->dtype == DType::bf16 : tensor.dtype == DType::bf16;
}

}  // namespace

Bytes build(const network::Network& network, const network::BuildOptions& options, const Placement& placement,
            const Log& log, const Progress& progress, const Reuse& reuse) {
  Laps laps(log);
  network::validate(network);
  plan::Settings settings = plan_settings(options, log);
  settings.progress = progress;
  settings.may_time = reuse.may_miss;
  const std::shared_ptr<plan::Device> device = device_for_build(placement, log);
  laps.end("opening the device");
  const ir::Target& target = device->target();
  log(Severity::info, "Building for {}", device->description());
  if (target.is_gpu() && !target.has_bf16() && std::ranges::any_of(network.tensors, is_bf16))
    log(Severity::info, "{} has no BF16, so the model's BF16 products are computed in FP32", target.name());

  Blueprint blueprint = make_blueprint(network, options, target, log);
  laps.end("optimising the graph");
  network::Network stored = network;
  if ((options.fp16 || options.bf16) &&
      narrow_weights(stored, blueprint.jobs, options.refittable, [](const auto&) { return true; }))
    blueprint = make_blueprint(stored, options, target, {});  // as every load will make it
  laps.end("narrowing the weights");
  plan::Answers answers;
  if (reuse.cache) reuse.cache->recall(*device, settings, answers);
  plan::tune(*device, blueprint.jobs, settings, answers);
  if (reuse.cache) reuse.cache->remember(*device, settings, answers, reuse.keep_binaries);
  laps.end("on tactics in all");

  file::WeightsWriter weights;
  const Bytes lasting = file::write_lasting({stored, options, target.is_gpu()}, weights);
  Bytes engine = file::pack(lasting, weights, file::write_disposable({target, !placement.target.empty()}, answers));
  laps.end("packing the engine");
  return engine;
}

}  // namespace stoker::engine
