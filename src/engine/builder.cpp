#include "engine/builder.h"

#include <algorithm>

#include "engine/blueprint.h"
#include "engine/file/contents.h"
#include "engine/placement.h"
#include "network/structure.h"

namespace stoker::engine {
namespace {

bool is_bf16(const network::Tensor& tensor) {
  return tensor.weights ? tensor.weights->dtype == DType::bf16 : tensor.dtype == DType::bf16;
}

}  // namespace

Bytes build(const network::Network& network, const network::BuildOptions& options, const Placement& placement,
            const Log& log, const Progress& progress) {
  network::validate(network);
  plan::Settings settings = plan_settings(options, log);
  settings.progress = progress;
  const std::shared_ptr<plan::Device> device = device_for_build(placement, log);
  const ir::Target& target = device->target();
  log(Severity::info, "Building for {}", device->description());
  if (target.is_gpu() && !target.has_bf16() && std::ranges::any_of(network.tensors, is_bf16))
    log(Severity::info, "{} has no BF16, so the model's BF16 products are computed in FP32", target.name());

  plan::Answers answers;
  plan::tune(*device, make_blueprint(network, options, target, log).jobs, settings, answers);

  file::WeightsWriter weights;
  const Bytes lasting = file::write_lasting({network, options, target.is_gpu()}, weights);
  return file::pack(lasting, weights, file::write_disposable({target, !placement.target.empty()}, answers));
}

}  // namespace stoker::engine
