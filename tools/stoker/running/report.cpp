#include "running/report.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <span>

#include "data/numpy.h"
#include "support/files.h"

namespace command {
namespace {

using Json = nlohmann::ordered_json;
using nvinfer1::DataType;

/// A model's names need not be valid UTF-8.
std::string to_text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

void write_json_array(const std::string& path, const std::vector<std::string>& items) {
  write_file(path, fmt::format("[\n  {}\n]\n", fmt::join(items, ",\n  ")));
}

class Statistics {
 public:
  explicit Statistics(std::vector<double> samples) : sorted_(std::move(samples)) { std::ranges::sort(sorted_); }

  double total() const { return std::accumulate(sorted_.begin(), sorted_.end(), 0.0); }
  double mean() const { return total() / count(); }
  double median() const { return (sorted_[(sorted_.size() - 1) / 2] + sorted_[sorted_.size() / 2]) / 2; }
  /// The least sample that is no less than that share of them.
  double percentile(double percent) const {
    return sorted_[static_cast<size_t>(std::max(std::ceil(percent * count() / 100), 1.0)) - 1];
  }

  std::string summary(const std::vector<double>& percentiles) const {
    std::string text = fmt::format("min = {:g} ms, max = {:g} ms, mean = {:g} ms, median = {:g} ms", sorted_.front(),
                                   sorted_.back(), mean(), median());
    for (const double percent : percentiles)
      text += fmt::format(", percentile({:g}%) = {:g} ms", percent, percentile(percent));
    return text;
  }

 private:
  double count() const { return static_cast<double>(sorted_.size()); }

  std::vector<double> sorted_;
};

Statistics measure(std::span<const RunTimes> runs, const std::function<double(const RunTimes&)>& time) {
  std::vector<double> samples(runs.size());
  std::ranges::transform(runs, samples.begin(), time);
  return Statistics(std::move(samples));
}

Statistics lengths(std::span<const RunTimes> runs, Interval RunTimes::*part) {
  return measure(runs, [part](const RunTimes& run) { return (run.*part).length; });
}

void print_trace(std::span<const RunTimes> runs, size_t averaged, Console& console) {
  console.info("=== Trace details ===");
  console.info("Trace averages of {} runs:", averaged);
  for (; runs.size() >= averaged; runs = runs.subspan(averaged)) {
    const std::span some = runs.first(averaged);
    console.info("Average on {} runs - GPU latency: {:g} ms - Host latency: {:g} ms (enqueue {:g} ms)", averaged,
                 lengths(some, &RunTimes::compute).mean(), measure(some, &RunTimes::latency).mean(),
                 lengths(some, &RunTimes::enqueue).mean());
  }
}

void print_summary(const std::vector<RunTimes>& runs, const std::vector<double>& percentiles, Console& console) {
  const Statistics compute = lengths(runs, &RunTimes::compute);
  const double end = measure(runs, [](const RunTimes& run) { return run.download.end(); }).percentile(100);
  const double wall_seconds = (end - runs.front().upload.start) / 1000;
  console.info("Timing trace has {} queries over {:g} s", runs.size(), wall_seconds);
  console.info("=== Performance summary ===");
  console.info("Throughput: {:g} qps", static_cast<double>(runs.size()) / wall_seconds);
  console.info("Latency: {}", measure(runs, &RunTimes::latency).summary(percentiles));
  console.info("Enqueue Time: {}", lengths(runs, &RunTimes::enqueue).summary(percentiles));
  console.info("H2D Latency: {}", lengths(runs, &RunTimes::upload).summary(percentiles));
  console.info("GPU Compute Time: {}", compute.summary(percentiles));
  console.info("D2H Latency: {}", lengths(runs, &RunTimes::download).summary(percentiles));
  console.info("Total Host Walltime: {:g} s", wall_seconds);
  console.info("Total GPU Compute Time: {:g} s", compute.total() / 1000);
}

Json to_json(const RunTimes& run) {
  return {
      {"startEnqMs", run.enqueue.start},  {"endEnqMs", run.enqueue.end()},       {"startH2dMs", run.upload.start},
      {"endH2dMs", run.upload.end()},     {"startComputeMs", run.compute.start}, {"endComputeMs", run.compute.end()},
      {"startD2hMs", run.download.start}, {"endD2hMs", run.download.end()},      {"h2dMs", run.upload.length},
      {"computeMs", run.compute.length},  {"d2hMs", run.download.length},        {"latencyMs", run.latency()}};
}

/// Each value in the fewest digits that read back exactly. `quote` goes around nan, inf and -inf.
template <class T>
std::string join_as(DataType type, const Array& array, std::string_view separator, std::string_view quote) {
  const std::string bytes = converted(array, type).bytes;
  std::string text;
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(T)) {
    T value;
    std::memcpy(&value, &bytes[offset], sizeof value);
    if (offset > 0) text += separator;
    if (std::isfinite(value))
      fmt::format_to(std::back_inserter(text), "{}", value);
    else
      text += fmt::format("{0}{1}{0}", quote, std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
  }
  return text;
}

std::string join_values(const Array& array, std::string_view separator, std::string_view quote) {
  if (array.type == stoker::kDOUBLE) return join_as<double>(array.type, array, separator, quote);
  if (array.type == stoker::kUINT64) return join_as<uint64_t>(array.type, array, separator, quote);
  if (stoker::getTypeInfo(array.type).kind == stoker::TypeKind::kREAL)
    return join_as<float>(DataType::kFLOAT, array, separator, quote);
  return join_as<int64_t>(DataType::kINT64, array, separator, quote);
}

}  // namespace

void report_layers(const nvinfer1::ICudaEngine& engine, const ReportOptions& options, Console& console) {
  using enum nvinfer1::LayerInformationFormat;
  const auto describe = [&](nvinfer1::LayerInformationFormat format) {
    return std::string(checked(owned(engine.createEngineInspector())->getEngineInformation(format)));
  };
  if (options.dump_layer_info) console.info("Layer Information:\n{}", describe(kONELINE));
  if (!options.layer_info_json.empty()) write_file(options.layer_info_json, describe(kJSON) + "\n");
}

void report_times(const std::vector<RunTimes>& runs, const ReportOptions& options, Console& console) {
  if (options.averaged_runs) print_trace(runs, *options.averaged_runs, console);
  print_summary(runs, options.percentiles, console);
  if (options.times_json.empty()) return;
  std::vector<std::string> items(runs.size());
  std::ranges::transform(runs, items.begin(), [](const RunTimes& run) { return to_text(to_json(run)); });
  write_json_array(options.times_json, items);
}

double median_compute_ms(const std::vector<RunTimes>& runs) { return lengths(runs, &RunTimes::compute).median(); }

void warn_of_bottlenecks(const std::vector<RunTimes>& runs, const TimingOptions& options, Console& console) {
  constexpr double kNearly = 0.8;
  const double compute = median_compute_ms(runs);
  if (lengths(runs, &RunTimes::enqueue).median() > kNearly * compute)
    console.warn(
        "* Throughput may be bound by Enqueue Time: the host takes about as long to issue a run as the GPU to do it.{}",
        options.cuda_graph ? "" : " --useCudaGraph shortens that.");
  if (std::max(lengths(runs, &RunTimes::upload).median(), lengths(runs, &RunTimes::download).median()) > compute)
    console.warn("* Throughput may be bound by the copies to and from the GPU; --noDataTransfers leaves them out.");
}

void report_profile(const std::vector<StepTimes>& steps, const ReportOptions& options, Console& console) {
  std::vector<double> run_totals(steps.empty() ? 1 : steps[0].milliseconds.size());
  for (const StepTimes& step : steps)
    std::ranges::transform(run_totals, step.milliseconds, run_totals.begin(), std::plus());
  const Statistics whole(run_totals);
  const auto percentage = [&](const Statistics& times) { return 100 * times.total() / whole.total(); };

  if (options.dump_profile) {
    const auto print = [&](const std::string& name, const Statistics& times) {
      console.info("{:11.2f} {:11.4f} {:11.4f} {:8.1f}   {}", times.total(), times.mean(), times.median(),
                   percentage(times), name);
    };
    console.info("=== Profile ({} iterations ) ===", run_totals.size());
    console.info("{:>11} {:>11} {:>11} {:>8}   Layer", "Time(ms)", "Avg.(ms)", "Median(ms)", "Time(%)");
    for (const StepTimes& step : steps) print(step.name, Statistics(step.milliseconds));
    print("Total", whole);
  }
  if (options.profile_json.empty()) return;
  std::vector items{to_text({{"count", run_totals.size()}})};
  for (const StepTimes& step : steps) {
    const Statistics times(step.milliseconds);
    items.push_back(to_text({{"name", step.name},
                             {"timeMs", times.total()},
                             {"averageMs", times.mean()},
                             {"medianMs", times.median()},
                             {"percentage", percentage(times)}}));
  }
  write_json_array(options.profile_json, items);
}

void report_outputs(const std::vector<NamedArray>& outputs, const ReportOptions& options, Console& console) {
  if (options.dump_output) {
    console.info("Output Tensors:");
    for (const auto& [name, array] : outputs) {
      console.info("{}: ({})", name, join_extents(array.shape));
      console.info("{}", join_values(array, " ", ""));
    }
  }
  if (!options.outputs_npz.empty()) write_npz(options.outputs_npz, outputs);
  if (options.output_json.empty()) return;
  std::vector<std::string> items(outputs.size());
  std::ranges::transform(outputs, items.begin(), [](const NamedArray& output) {
    return fmt::format(R"({{"name":{},"dimensions":"{}","values":[{}]}})", to_text(output.name),
                       join_extents(output.array.shape), join_values(output.array, ",", "\""));
  });
  write_json_array(options.output_json, items);
}

}  // namespace command
