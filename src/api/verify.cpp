#include "accuracy/verify/verify.h"

#include <cmath>
#include <span>

#include "api/boundary.h"
#include "api/config.h"
#include "api/network.h"
#include "api/values.h"
#include "engine/placement.h"
#include "stoker/verify.h"

namespace stoker::api {
namespace {

/// Owns all that its report points to.
class Verification final : public IVerification {
 public:
  Verification(network::Network network, accuracy::Verdict verdict)
      : network_(std::move(network)), verdict_(std::move(verdict)) {
    for (network::Tensor& tensor : network_.tensors) tensor.weights.reset();
    for (const accuracy::Difference& output : verdict_.outputs)
      outputs_.push_back({network_.tensors[network_.outputs[outputs_.size()]].name.c_str(), output.error, output.cosine,
                          output.not_finite});
    for (const accuracy::Record& culprit : verdict_.blame.culprits) {
      const network::Node& node = network_.nodes[culprit.node];
      culprits_.push_back(
          {node.name.c_str(), node.op.c_str(), culprit.input_error, culprit.output_error, culprit.magnitude});
    }
    if (verdict_.fix)
      for (const std::string& node : verdict_.fix->nodes) fix_nodes_.push_back(node.c_str());
    report_ = {.passed = verdict_.cause == accuracy::Cause::none,
               .tolerance = verdict_.tolerance,
               .outputs = outputs_.data(),
               .nbOutputs = static_cast<int32_t>(outputs_.size()),
               .reordered = verdict_.reordered,
               .cause = static_cast<Cause>(verdict_.cause),
               .culprits = culprits_.data(),
               .nbCulprits = static_cast<int32_t>(culprits_.size()),
               .nbInheritors = verdict_.blame.inheritors,
               .fixNodes = fix_nodes_.data(),
               .nbFixNodes = static_cast<int32_t>(fix_nodes_.size()),
               .fixType = to_data_type(verdict_.fix ? verdict_.fix->type : DType::f32),
               .milliseconds = verdict_.milliseconds,
               .fixedMilliseconds = verdict_.fixed_milliseconds};
  }

  const VerifyReport& getReport() const noexcept override { return report_; }

 private:
  network::Network network_;
  accuracy::Verdict verdict_;
  std::vector<OutputError> outputs_;
  std::vector<Culprit> culprits_;
  std::vector<const char*> fix_nodes_;
  VerifyReport report_{};
};

IVerification* verify(Network& network, Config& config, const Sample& inputs, const VerifyOptions& options) {
  STOKER_CHECK(!std::isnan(options.tolerance), "the tolerance is NaN");
  accuracy::Verification request{
      .device = engine::device_for_build(config.placement(), config.log()),
      .reference_device = engine::device_for_build({.device = text_or_empty(options.referenceDevice)}, {}),
      .fix = options.fix};
  STOKER_CHECK(request.device->present(), "an engine must run to be verified, so a target needs a device as well");
  STOKER_CHECK(!options.fix || !network.is_strongly_typed(),
               "a strongly typed network keeps its own types, so there is no fix to search for");
  if (options.tolerance >= 0) request.tolerance = options.tolerance;
  if (options.expected != nullptr)
    for (const HostArray& array : arrays_of(*options.expected)) request.expected[array.name] = to_tensor(array);

  Commission commission = commission_of(network, config);
  request.inputs = inputs_in(inputs, commission.network);
  accuracy::Verdict verdict = accuracy::verify(commission.network, commission.options, request, config.log());
  return new Verification(std::move(commission.network), std::move(verdict));
}

}  // namespace
}  // namespace stoker::api

stoker::IVerification* stoker::verify(nvinfer1::INetworkDefinition& network, nvinfer1::IBuilderConfig& config,
                                      const Sample& inputs, const VerifyOptions& options) noexcept {
  auto& settings = static_cast<api::Config&>(config);
  return api::guard(settings.log(), __func__, nullptr,
                    [&] { return api::verify(static_cast<api::Network&>(network), settings, inputs, options); });
}
