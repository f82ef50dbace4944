// The words that may come first on the command line.
#pragma once

#include <array>
#include <string_view>

namespace command {

struct Verb {
  std::string_view name;
  bool is_query = false;  ///< It builds nothing, and takes none of a build's flags.
};

inline constexpr auto kVerbs = std::to_array<Verb>(
    {{"batch", false}, {"check", true}, {"doctor", true}, {"inspect", true}, {"operators", true}, {"verify", false}});

}  // namespace command
