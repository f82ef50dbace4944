// A model is read and built for the CPU, then loaded and run; or it is planned for a GPU. Only an Error may come of it.
#include "cuda/device.h"
#include "engine/blueprint.h"
#include "modest.h"
#include "onnx/reader.h"

namespace {

using namespace stoker;

network::Profile profile_for(const network::Network& network) {
  network::Profile profile;
  for (const network::TensorId id : network.inputs) {
    network::ShapeRange& range = profile[network.tensors[id].name];
    for (const network::Dimension& dimension : *network.tensors[id].shape) {
      range.min.push_back(dimension.extent < 0 ? 1 : dimension.extent);
      range.opt.push_back(dimension.extent < 0 ? 4 : dimension.extent);
      range.max.push_back(dimension.extent < 0 ? 5 : dimension.extent);
    }
  }
  return profile;
}

void plan_for_a_gpu(const network::Network& network, const network::BuildOptions& options) {
  const auto device = cuda::absent_device(cuda::target_named("sm_90"), {});
  for (const plan::Job& job : engine::make_blueprint(network, options, device->target(), {}).jobs)
    for (const ir::Group& group : job.program->steps) device->tactics(group, {job.typical_symbols, /*effort=*/0});
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  const network::Network network = onnx::read(Bytes::copy(data, size), std::nullopt);
  const network::BuildOptions options{
      .fp16 = size % 3 == 0, .optimization_level = 0, .profiles = {profile_for(network)}};
  if (size % 4 == 0)
    plan_for_a_gpu(network, options);
  else
    test::load_and_run(engine::build(network, options, test::modest_cpu(), {}));
  return 0;
} catch (const Error&) {
  return 0;
}
