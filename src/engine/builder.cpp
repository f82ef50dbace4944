#include "engine/builder.h"

#include "engine/blueprint.h"
#include "engine/file/contents.h"
#include "engine/placement.h"
#include "network/structure.h"

namespace stoker::engine {

Bytes build(const network::Network& network, const network::BuildOptions& options, const Placement& placement,
            const Log& log, const Progress& progress) {
  network::validate(network);
  plan::Settings settings = plan_settings(options, log);
  settings.progress = progress;
  const std::shared_ptr<plan::Device> device = device_for_build(placement, log);
  const ir::Target& target = device->target();
  log(Severity::info, "Building for {}", device->description());

  plan::Answers answers;
  plan::tune(*device, make_blueprint(network, options, target, log).jobs, settings, answers);

  file::WeightsWriter weights;
  const Bytes lasting = file::write_lasting({network, options, target.is_gpu()}, weights);
  return file::pack(lasting, weights, file::write_disposable({target, !placement.target.empty()}, answers));
}

}  // namespace stoker::engine
