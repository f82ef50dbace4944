#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "flags/syntax.h"
#include "support/failure.h"

namespace command {

/// What a flag says of each input, by name or by a pattern with a wildcard.
template <class Value>
struct PerInput {
  std::string flag;
  std::map<std::string, Value> values;

  /// Null if the flag says nothing of the input. Its own name wins over a pattern.
  const Value* find(const std::string& input) const {
    auto found = values.find(input);
    if (found == values.end())
      found = std::ranges::find_if(values, [&](const auto& entry) { return matches(entry.first, input); });
    return found == values.end() ? nullptr : &found->second;
  }

  /// Throws if a name fits none of the inputs.
  void check_names(const std::vector<std::string>& inputs) const {
    for (const auto& entry : values)
      if (std::ranges::none_of(inputs, [&](const std::string& input) { return matches(entry.first, input); }))
        fail("{}: there is no input '{}'; the inputs are: {}", flag, entry.first, fmt::join(inputs, ", "));
  }
};

}  // namespace command
