#include "inspect/describe.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

#include "base/os.h"
#include "cuda/device.h"
#include "cuda/peaks.h"
#include "engine/engine_state.h"
#include "engine/file/contents.h"
#include "inspect/machine.h"
#include "onnx/properties.h"
#include "onnx/reader.h"
#include "ops/lower.h"
#include "plan/arena.h"
#include "plan/weights.h"

namespace stoker::inspect {
namespace {

using Json = nlohmann::ordered_json;
using engine::Engine;
using engine::StepInfo;
using network::Dimension;
using network::Network;
using StepTime = engine::Context::StepTime;

/// A model's names need not be valid UTF-8.
std::string to_text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

/// An extent is a number, a name, or null.
Json tensor(const std::string& name, std::optional<DType> dtype, const std::optional<std::vector<Dimension>>& shape) {
  Json extents = shape ? Json::array() : Json();
  for (const Dimension& axis : shape.value_or(std::vector<Dimension>()))
    extents.push_back(axis.extent >= 0 ? Json(axis.extent) : axis.name.empty() ? Json() : Json(axis.name));
  return {{"name", name}, {"type", dtype ? Json(info(*dtype).label) : Json()}, {"shape", extents}};
}

void for_each_network(const Network& network, const std::function<void(const Network&)>& visit) {
  visit(network);
  for (const network::Node& node : network.nodes)
    for (const auto& [name, attribute] : node.attributes)
      if (const auto* body = std::get_if<network::Subgraph>(&attribute)) for_each_network(*body->network, visit);
}

Json operator_counts(const Network& network) {
  std::map<std::string, int> counts;
  for_each_network(network, [&](const Network& part) {
    for (const network::Node& node : part.nodes) ++counts[node.domain.empty() ? node.op : node.domain + "." + node.op];
  });
  return counts;
}

// Models.

Json model_outputs(const Network& network) {
  Json outputs = Json::array();
  ops::TypeInference inference(network);
  for (const network::TensorId id : network.outputs) {
    network::Tensor output = network.tensors[id];
    try {
      const auto [dtype, extents] = inference.type_of(id);
      output.dtype = output.dtype.value_or(dtype);
      output.shape.emplace();
      for (const int64_t extent : extents) output.shape->push_back({extent});
    } catch (const Error&) {
      // It stays as the model declares it. `stoker check` says why.
    }
    outputs.push_back(tensor(output.name, output.dtype, output.shape));
  }
  return outputs;
}

Json model_weights(const Network& network) {
  std::map<std::string, int64_t> counts;
  int64_t bytes = 0;
  for_each_network(network, [&](const Network& part) {
    for (const network::Tensor& each : part.tensors) {
      if (!each.weights) continue;
      counts[info(each.weights->dtype).label] += each.weights->count();
      bytes += (each.weights->count() * info(each.weights->dtype).bits + 7) / 8;
    }
  });
  return {{"bytes", bytes}, {"elements", counts}};
}

Json describe_model(const std::string& path, const Bytes& file) {
  const Network network = onnx::read_file(path);
  const onnx::Properties properties = onnx::read_properties(file);
  Json inputs = Json::array();
  for (const network::TensorId id : network.inputs)
    inputs.push_back(tensor(network.tensors[id].name, network.tensors[id].dtype, network.tensors[id].shape));
  return {{"kind", "model"},
          {"name", network.name},
          {"file_bytes", file.size()},
          {"producer", properties.producer},
          {"opsets", properties.opsets},
          {"inputs", inputs},
          {"outputs", model_outputs(network)},
          {"weights", model_weights(network)},
          {"metadata", properties.metadata},
          {"operators", operator_counts(network)}};
}

// Engines.

/// The name of the input dimension that this extent is.
std::string name_of(const ir::Expr& extent, const Engine::State& state, const Network& network) {
  for (int input = 0; input < state.input_count && !extent.integer(); ++input) {
    const ir::Shape& shape = state.profiles[0].shapes[input];
    if (const auto found = std::ranges::find(shape, extent); found != shape.end())
      return network.tensors[network.inputs[input]].shape->at(found - shape.begin()).name;
  }
  return "";
}

Json ports(const Engine::State& state, const Network& network, bool inputs) {
  Json list = Json::array();
  for (int port = 0; port < std::ssize(state.ports); ++port) {
    const engine::Port& each = state.ports[port];
    if (each.is_input != inputs) continue;
    std::vector<Dimension> shape;
    for (const ir::Expr& extent : state.shape_of(port, state.profiles[0]))
      shape.push_back({each.shape[shape.size()], name_of(extent, state, network)});
    list.push_back(tensor(each.name, each.dtype, shape));
  }
  return list;
}

Json profiles(const Engine& engine) {
  Json list = Json::array();
  for (int profile = 0; profile < engine.profile_count(); ++profile) {
    Json shapes = Json::object();
    for (int port = 0; port < engine.state()->input_count; ++port) {
      const network::ShapeRange range = engine.shape_range(profile, port);
      shapes[engine.ports()[port].name] = Json::array({range.min, range.opt, range.max});
    }
    list.push_back({{"shapes", shapes}, {"context_bytes", engine.device_memory_bytes(profile)}});
  }
  return list;
}

/// As they lie on the device, folded and packed. Plans share those of one key.
size_t weight_bytes(const Engine::State& state) {
  std::set<Hash> counted;
  size_t bytes = 0;
  for (const plan::Plan& plan : state.plans)
    for (const ir::Group& group : plan.program().steps)
      for (const ir::Slot& slot : group.slots) {
        const ir::Buffer& buffer = plan.program().buffers[slot.buffer];
        if (plan::is_weight(buffer) && counted.insert(buffer.key).second) bytes += plan::most_bytes(buffer);
      }
  return bytes;
}

std::vector<const char*> chosen(std::initializer_list<std::pair<const char*, bool>> choices) {
  std::vector<const char*> names;
  for (const auto& [name, is_chosen] : choices)
    if (is_chosen) names.push_back(name);
  return names;
}

Json build_options(const network::BuildOptions& options) {
  const network::TacticSources& sources = options.tactic_sources;
  std::vector<std::string> rules;
  for (const auto& [nodes, compute, output] : options.precision_rules)
    rules.push_back(fmt::format("{}:{}{}", nodes, compute ? fmt::format(" computes {}", info(*compute).label) : "",
                                output ? fmt::format(" stores {}", info(*output).label) : ""));
  return {{"precisions", chosen({{"FP32", true},
                                 {"TF32", options.tf32},
                                 {"FP16", options.fp16},
                                 {"BF16", options.bf16},
                                 {"INT8", options.int8},
                                 {"FP8", options.fp8}})},
          {"precision_rules", rules},
          {"calibrated_tensors", options.ranges.size()},
          {"optimization_level", options.optimization_level},
          {"graph_optimization", options.optimise},
          {"tactic_sources",
           chosen({{"CUBLAS_LT", sources.cublas_lt}, {"CUDNN", sources.cudnn}, {"HOPPER", sources.hopper}})},
          {"multiples", options.multiples},
          {"workspace_limit", options.workspace_limit ? Json(*options.workspace_limit) : Json()},
          {"refittable", options.refittable}};
}

std::vector<std::string> names_of(const std::vector<StepInfo::Operand>& operands) {
  std::vector<std::string> names;
  for (const StepInfo::Operand& operand : operands)
    if (!operand.is_weight) names.push_back(operand.name);
  return names;
}

Json kernels(const std::vector<StepInfo>& steps, const Network& network) {
  std::map<std::string, std::string> operators;
  for_each_network(network, [&](const Network& part) {
    for (const network::Node& node : part.nodes) operators.emplace(node.name, node.op);
  });
  Json list = Json::array();
  for (const StepInfo& step : steps) {
    Json nodes = Json::array();
    for (const std::string& origin : step.origins) {
      nodes.push_back({{"name", origin}, {"op", operators[origin]}});
      if (step.why_wide.contains(origin)) nodes.back()["kept_wide"] = step.why_wide.at(origin);
    }
    list.push_back({{"name", step.name},
                    {"kind", step.kind},
                    {"precision", step.precision},
                    {"sizes", step.sizes},
                    {"tactic", step.tactic},
                    {"nodes", nodes},
                    {"reads", names_of(step.inputs)},
                    {"writes", names_of(step.outputs)}});
  }
  return list;
}

Json describe_engine(const Engine& engine, const Network& network, const std::vector<StepInfo>& steps) {
  const Engine::State& state = *engine.state();
  return {{"kind", "engine"},
          {"name", engine.name()},
          {"file_bytes", engine.serialize().size()},
          {"target", engine.device().target().name()},
          {"inputs", ports(state, network, true)},
          {"outputs", ports(state, network, false)},
          {"profiles", profiles(engine)},
          {"weights", {{"bytes", weight_bytes(state)}}},
          {"options", build_options(engine.options())},
          {"metadata", engine.metadata()},
          {"operators", operator_counts(network)},
          {"kernels", kernels(steps, network)}};
}

Json describe_engine_file(const Bytes& file, const Log& log) {
  const engine::file::Sections sections = engine::file::unpack(file);
  plan::Answers answers;
  const auto built = engine::file::read_disposable(sections.disposable, answers);
  engine::Placement placement{.device = "cpu"};
  if (built && built->target.is_gpu()) placement.opened = cuda::absent_device(built->target, log);
  const std::shared_ptr<Engine> engine = Engine::load(file, placement, log);
  Json description = describe_engine(*engine, engine::file::read_lasting(sections).network, engine->steps(0));
  if (!built) description.update({{"target", nullptr}, {"kernels", Json::array()}});  // Another release's.
  return description;
}

// Runs.

/// Of three runs, each step's with the median time.
std::map<const ir::Group*, StepTime> time_steps(engine::Context& context, plan::Stream stream) {
  constexpr int kRuns = 3;
  std::map<const ir::Group*, std::vector<StepTime>> samples;
  for (int run = 0; run < kRuns; ++run)
    for (StepTime& time : context.run_profiled(stream)) samples[time.group].push_back(std::move(time));
  std::map<const ir::Group*, StepTime> medians;
  for (auto& [group, times] : samples) {
    std::ranges::sort(times, {}, &StepTime::milliseconds);
    medians[group] = times[times.size() / 2];
  }
  return medians;
}

}  // namespace

std::string describe_file(const std::string& path, const Log& log) {
  const Bytes file = os::map_file(path);
  // A model's first field is its IR version.
  const bool is_model =
      file.text().starts_with('\x08') || (path.ends_with(".onnx") && !file.text().starts_with('\x89'));
  return to_text(is_model ? describe_model(path, file) : describe_engine_file(file, log));
}

std::string describe_run(const Engine& engine, engine::Context& context, plan::Stream stream) {
  const std::map<const ir::Group*, StepTime> times = time_steps(context, stream);
  const std::vector<StepInfo> steps = context.steps();
  Json run =
      describe_engine(engine, engine::file::read_lasting(engine::file::unpack(engine.serialize())).network, steps);
  for (size_t step = 0; step < steps.size(); ++step) {
    const auto found = times.find(steps[step].group);
    const StepTime time = found != times.end() ? found->second : StepTime{.sizes = steps[step].sizes};
    run["kernels"][step].update({{"sizes", time.sizes},
                                 {"calls", time.calls},
                                 {"milliseconds", time.milliseconds},
                                 {"flops", time.work.flops},
                                 {"bytes", time.work.bytes}});
  }
  for (int port = 0; const char* side : {"inputs", "outputs"})
    for (Json& each : run[side]) each["shape"] = context.shape(port++);
  run["device"] = engine.device().description();
  if (const std::optional<int> ordinal = cuda::ordinal_of(engine.device())) {
    const cuda::Peaks peaks = cuda::peaks_of(*ordinal);
    run["peaks"] = {{"bytes", peaks.bytes}, {"flops", peaks.flops}, {"source", peaks.source}};
  }
  return to_text(run);
}

std::string describe_machine() {
  Json findings = Json::array();
  for (const Finding& each : examine_machine())
    findings.push_back({{"name", each.name},
                        {"works", each.works},
                        {"needed", each.needed},
                        {"detail", each.detail},
                        {"folder", each.folder},
                        {"remedy", each.works ? "" : each.remedy}});
  return to_text({{"folder", os::own_folder()}, {"findings", findings}});
}

}  // namespace stoker::inspect
