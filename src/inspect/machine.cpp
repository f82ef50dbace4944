#include "inspect/machine.h"

#include "accuracy/runner.h"
#include "cuda/findings.h"
#include "engine/placement.h"

namespace stoker::inspect {
namespace {

void try_an_engine(Finding& finding) {
  const network::Network negation{.tensors = {{"x", DType::f32, std::vector<network::Dimension>{{2}}}, {"y"}},
                                  .nodes = {{.name = "y", .op = "Neg", .opset = 13, .inputs = {0}, .outputs = {1}}},
                                  .inputs = {0},
                                  .outputs = {1}};
  const accuracy::Device device = engine::device_for_build({}, {});
  const accuracy::Tensors outputs = accuracy::Runner(negation, {.optimization_level = 0}, device)
                                        .run({{DType::f32, {2}, Bytes::adopt(std::vector<float>{1, -2})}});
  STOKER_CHECK(accuracy::to_doubles(outputs[0]) == std::vector<double>({-1, 2}), "an engine gives a wrong answer on {}",
               device->description());
  finding.detail = "an engine builds and runs on " + device->description();
}

}  // namespace

std::vector<Finding> examine_machine() {
  std::vector<Finding> findings = cuda::examine();
  findings.push_back(Finding{"Trial", true}.after(try_an_engine));
  return findings;
}

}  // namespace stoker::inspect
