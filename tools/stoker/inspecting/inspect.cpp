#include "inspecting/inspect.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
#include <stoker.h>

#include <algorithm>

#include "inspecting/table.h"
#include "support/failure.h"

namespace command {
namespace {

using Json = nlohmann::ordered_json;

Json parsed(nvinfer1::IHostMemory* description) {
  const auto text = owned(description);
  return Json::parse(std::string_view(static_cast<const char*>(text->data()), text->size()));
}

std::string text_of(const Json& value, std::string_view separator = ", ") {
  if (value.is_string()) return value;
  if (value.is_boolean()) return value ? "yes" : "no";
  if (value.is_primitive()) return value.is_null() ? "?" : value.dump();
  std::vector<std::string> items;
  for (const auto& [key, item] : value.items()) items.push_back((value.is_object() ? key + ": " : "") + text_of(item));
  return fmt::format("{}", fmt::join(items, separator));
}

std::string size_text(double bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  return bytes < 1 << 20 ? fmt::format("{:.1f} KiB", bytes / 1024) : fmt::format("{:.1f} MiB", bytes / (1 << 20));
}

Table pairs(const Json& object) {
  Table rows;
  for (const auto& [key, value] : object.items()) rows.push_back({key, text_of(value)});
  return rows;
}

void print_metadata(const Json& file) {
  Table rows = pairs(file["metadata"]);
  for (std::vector<std::string>& row : rows) row[1] = abridged(row[1]);
  print_table("Metadata", rows);
}

void print_tensors(const Json& file) {
  for (const auto& [key, title] : {std::pair("inputs", "Inputs"), std::pair("outputs", "Outputs")}) {
    Table rows;
    for (const Json& tensor : file[key]) {
      const Json& shape = tensor["shape"];
      rows.push_back({tensor["name"], text_of(tensor["type"]), shape.is_null() ? "?" : "[" + text_of(shape) + "]"});
    }
    print_table(title, rows);
  }
}

void print_model(const char* path, const Json& model) {
  Table summary{{"file", size_text(model["file_bytes"])}};
  for (const char* key : {"name", "producer"})
    if (!text_of(model[key]).empty()) summary.push_back({key, model[key]});
  for (const auto& [domain, version] : model["opsets"].items())
    summary.push_back({"opset", domain + " " + text_of(version)});
  print_table(fmt::format("{}: an ONNX model", path), summary);
  print_tensors(model);
  print_table(fmt::format("Weights: {}; elements by type", size_text(model["weights"]["bytes"])),
              pairs(model["weights"]["elements"]));
  print_metadata(model);
  Table operators = pairs(model["operators"]);
  std::ranges::stable_sort(operators, std::greater(), [](const auto& row) { return std::stoi(row[1]); });
  print_table("Nodes", operators);
}

void print_profiles(const Json& engine) {
  for (int index = 0; const Json& profile : engine["profiles"]) {
    Table rows{{"input", "min", "opt", "max"}};
    for (const auto& [name, range] : profile["shapes"].items()) {
      rows.push_back({name});
      for (const Json& shape : range) rows.back().push_back(shape.empty() ? "scalar" : text_of(shape, "x"));
    }
    print_table(fmt::format("Profile {}", index++), rows);
  }
}

void print_memory(const Json& engine) {
  Table rows{{"weights", size_text(engine["weights"]["bytes"])}};
  const char* caveat = engine["target"] == "cpu" ? "" : ", and any scratch that its tactics ask for on the GPU";
  for (int index = 0; const Json& profile : engine["profiles"])
    rows.push_back({fmt::format("a context of profile {}", index++), size_text(profile["context_bytes"]) + caveat});
  print_table("Device memory", rows);
}

void print_options(const Json& options) {
  Table rows;
  for (const auto& [key, value] : options.items()) {
    rows.push_back({key, value.empty() ? "none" : text_of(value)});
    std::ranges::replace(rows.back()[0], '_', ' ');
  }
  print_table("Built with", rows);
}

void print_engine(const char* path, const Json& engine) {
  Table summary{{"file", size_text(engine["file_bytes"])}, {"target", text_of(engine["target"])}};
  if (!text_of(engine["name"]).empty()) summary.push_back({"name", engine["name"]});
  print_table(fmt::format("{}: a Stoker engine", path), summary);
  print_tensors(engine);
  print_profiles(engine);
  print_memory(engine);
  print_options(engine["options"]);
  print_metadata(engine);
  Table kernels;
  for (const Json& kernel : engine["kernels"])
    kernels.push_back(
        {std::to_string(kernels.size()), kernel["kind"], kernel["sizes"], kernel["tactic"], kernel["name"]});
  print_table(fmt::format("Kernels: {} at the optimum of profile 0", kernels.size()), kernels);
}

}  // namespace

void inspect(const char* path, bool as_json, nvinfer1::ILogger& logger) {
  const Json file = parsed(stoker::describeFile(path, logger));
  if (as_json)
    fmt::print("{}\n", file.dump(2));
  else if (file["kind"] == "model")
    print_model(path, file);
  else
    print_engine(path, file);
}

bool doctor(bool as_json, nvinfer1::ILogger& logger) {
  const Json machine = parsed(stoker::describeMachine(logger));
  bool is_healthy = true;
  Table rows;
  for (const Json& finding : machine["findings"]) {
    const char* verdict = finding["works"] ? "ok" : finding["needed"] ? "FAILED" : "missing";
    is_healthy &= finding["works"] || !finding["needed"];
    rows.push_back({verdict, finding["name"], finding["detail"]});
    if (const std::string folder = finding["folder"]; !folder.empty()) rows.push_back({"", "", "in " + folder});
    if (const std::string remedy = finding["remedy"]; !remedy.empty()) rows.push_back({"", "", "-> " + remedy});
  }
  if (as_json)
    fmt::print("{}\n", machine.dump(2));
  else
    print_table(fmt::format("Stoker {}, in {}", STOKER_VERSION, text_of(machine["folder"])), rows);
  return is_healthy;
}

}  // namespace command
