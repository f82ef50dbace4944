#include "building/verify.h"

#include <span>

#include "building/build.h"
#include "data/numpy.h"
#include "data/sample_folder.h"
#include "flags/flags.h"

namespace command {
namespace {

using stoker::Cause;

std::vector<NamedArray> input_arrays(const nvinfer1::INetworkDefinition& network,
                                     const nvinfer1::IOptimizationProfile& profile, Inputs& inputs) {
  std::vector<NamedArray> arrays;
  for (int index = 0; index < network.getNbInputs(); ++index) {
    const std::string name = network.getInput(index)->getName();
    const nvinfer1::DataType type = network.getInput(index)->getType();
    const Shape shape = inputs.shape_of(name).value_or(
        to_shape(profile.getDimensions(name.c_str(), nvinfer1::OptProfileSelector::kOPT)));
    arrays.push_back({name, {type, shape, inputs.contents_of(name, type, shape)}});
  }
  return arrays;
}

void print_outputs(const stoker::VerifyReport& report, Console& console) {
  if (report.reordered)
    console.info("Near ties in TopK, ArgMax or NMS are compared as the engine settled them: its scores are right.");
  for (const stoker::OutputError& output : std::span(report.outputs, report.nbOutputs))
    console.info("Output {}: error {:.3g}, cosine {:.6f}{}: {} the tolerance of {:g}", output.name, output.error,
                 output.cosine, output.nbNonFinite > 0 ? fmt::format(", {} NaN or infinite", output.nbNonFinite) : "",
                 output.error <= report.tolerance ? "within" : "past", report.tolerance);
}

const char* explanation(Cause cause) {
  switch (cause) {
    case Cause::kRANGE:
      return "a range problem. Values do not fit the narrow type";
    case Cause::kROUNDING:
      return "rounding. Values fit the narrow type, but lose too many digits";
    case Cause::kFUSION:
      return "a faulty fusion or tactic, and not the precision. --noOptimize avoids it; please report it";
    default:
      return "the saved outputs. The unoptimised FP32 run differs from them too";
  }
}

void print_blame(const stoker::VerifyReport& report, Console& console) {
  console.info("Cause: {}.", explanation(report.cause));
  for (const stoker::Culprit& culprit : std::span(report.culprits, report.nbCulprits))
    console.info("Node '{}' ({}) creates error: {:.3g} goes in and {:.3g} comes out; its values reach {:.5g}",
                 culprit.node, culprit.op, culprit.inputError, culprit.outputError, culprit.magnitude);
  if (report.nbInheritors > 0) console.info("{} other nodes only inherit it.", report.nbInheritors);
}

void print_fix(const stoker::VerifyReport& report, PrecisionOptions::Rules rules, Console& console) {
  if (report.nbFixNodes == 0) return console.info("No choice of precisions mends it.");
  for (const char* node : std::span(report.fixNodes, report.nbFixNodes)) rules[node] = report.fixType;
  console.info("Keeping {} node{} in {} mends it. A run then takes {:.3g} ms in place of {:.3g} ms ({:+.1f}%).",
               report.nbFixNodes, report.nbFixNodes == 1 ? "" : "s", stoker::getTypeInfo(report.fixType).name,
               report.fixedMilliseconds, report.milliseconds,
               100 * (report.fixedMilliseconds / report.milliseconds - 1));
  console.info("Rebuild with: {}", layer_precisions_flag(rules));
}

}  // namespace

void add_verify_flags(CLI::App& app, Options& options) {
  VerifyOptions& verify = options.verify.emplace();
  app.name("stoker verify")->description("Compares an engine with an unoptimised FP32 run of its model.");
  app.add_option("model", options.onnx, "The ONNX model")->type_name("FILE")->excludes("--onnx");
  for (const char* flag : {"--loadEngine", "--saveEngine", "--skipInference", "--dumpLayerInfo", "--exportLayerInfo"})
    app.remove_option(app.get_option(flag));
  app.option_defaults()->group("Verifying");
  app.add_option("--tolerance", verify.tolerance, "The largest error that passes (default: by precision)")
      ->check(between(0, 1e9));
  app.add_flag("--fix", verify.fix, "Search for a few nodes to keep wide, and print the flag for them");
  app.add_option("--loadOutputs", verify.expected, "Compare with the outputs in this .npz file")->type_name("FILE");
  app.add_option("--referenceDevice", verify.reference_device, "Where the FP32 run is made (default: cpu)");
}

void verify(const Options& options, Console& console) {
  const VerifyOptions& asked = *options.verify;
  Inputs inputs(options);
  const Build build(options, inputs, console);
  if (options.input_files.values.empty())
    console.warn("The inputs are random, and may not show what real ones would; --loadInputs gives others.");
  const HeldSample given("the inputs", input_arrays(*build.network, *build.profile, inputs));
  const HeldSample expected(asked.expected,
                            asked.expected.empty() ? std::vector<NamedArray>() : read_arrays(asked.expected));
  const auto verification =
      owned(stoker::verify(*build.network, *build.config, given.get(),
                           {asked.tolerance, asked.fix, &expected.get(), asked.reference_device.c_str()}));
  build.precision.save_cache();

  const stoker::VerifyReport& report = verification->getReport();
  print_outputs(report, console);
  if (report.passed) return;
  print_blame(report, console);
  const bool precision_may_help = report.cause == Cause::kRANGE || report.cause == Cause::kROUNDING;
  if (precision_may_help && asked.fix)
    print_fix(report, options.build.precision.precisions, console);
  else if (precision_may_help)
    console.info("--fix searches for the nodes to keep wide.");
  throw AlreadyReported();
}

}  // namespace command
