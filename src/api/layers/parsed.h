// How a parsed node becomes a layer.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "network/network.h"

namespace stoker::api {

class Layer;

/// A node while its layer reads its settings. It notes whatever the settings leave unsaid.
class ParsedNode {
 public:
  explicit ParsedNode(const Layer& layer);

  const std::string& op() const { return node_.op; }
  int opset() const { return node_.opset; }

  int64_t integer(const std::string& name, int64_t fallback = 0) { return get(name, fallback); }
  bool flag(const std::string& name, bool fallback = false) { return integer(name, fallback ? 1 : 0) != 0; }
  float real(const std::string& name, float fallback) { return get(name, fallback); }
  std::string text(const std::string& name, std::string fallback = {}) { return get(name, std::move(fallback)); }
  Extents integers(const std::string& name, Extents fallback = {}) { return get(name, std::move(fallback)); }
  /// Counted from the first axis of the first input.
  int axis(const std::string& name, int fallback) { return wrapped(integer(name, fallback)); }
  int wrapped(int64_t axis) const;
  /// The position of an attribute's text among `options`, as an enumerator.
  template <class Enum>
  Enum choice(const std::string& name, const char* fallback, std::span<const std::string_view> options) {
    return find<Enum>(options, text(name, fallback));
  }
  template <class Enum>
  Enum find(std::span<const std::string_view> options, std::string_view wanted) {
    const auto found = std::ranges::find(options, wanted);
    expect(found != options.end());
    return static_cast<Enum>(found == options.end() ? 0 : found - options.begin());
  }

  bool has_input(int position) const;
  /// An input that is a weight.
  std::optional<HostTensor> weights(int position) const;
  std::optional<std::vector<double>> numbers(int position) const;
  /// Integers that early opsets give as an attribute, and later ones as an input.
  std::optional<Extents> list(const std::string& name, int position);

  /// Unless the condition holds, the settings do not say all that the node does.
  void expect(bool condition) { exact_ = exact_ && condition; }
  bool is_all_said() const;

 private:
  template <class T>
  T get(const std::string& name, T fallback) {
    const auto found = node_.attributes.find(name);
    if (found == node_.attributes.end() || !std::holds_alternative<T>(found->second)) return fallback;
    read_.insert(name);
    return std::get<T>(found->second);
  }

  const Layer& layer_;
  const network::Node& node_;
  std::set<std::string> read_;
  bool exact_ = true;
};

/// The operators that one kind of layer stands for.
struct Recognition {
  static constexpr int kAllInputs = INT32_MAX;

  std::vector<std::string_view> ops;
  std::unique_ptr<Layer> (*make)();
  int inputs;  ///< How many of the node's inputs are the layer's even if they are weights.
};
using Recognitions = std::vector<Recognition>;

template <class Kind>
Recognition recognition(std::vector<std::string_view> ops, int inputs = Recognition::kAllInputs) {
  return {std::move(ops), []() -> std::unique_ptr<Layer> { return std::make_unique<Kind>(); }, inputs};
}

Recognitions attention_recognitions();
Recognitions data_recognitions();
Recognitions indexing_recognitions();
Recognitions pointwise_recognitions();
Recognitions reducing_recognitions();
Recognitions sampling_recognitions();
Recognitions window_recognitions();

/// The node's layer, and its Recognition's `inputs`.
std::pair<std::unique_ptr<Layer>, int> recognise(const network::Node& node);

}  // namespace stoker::api
