// `stoker verify`.
#pragma once

#include <string>

namespace CLI {
class App;
}

namespace command {

class Console;
struct Options;

struct VerifyOptions {
  double tolerance = -1;  ///< Negative for the library's choice.
  bool fix = false;
  std::string expected;
  std::string reference_device = "cpu";
};

void add_verify_flags(CLI::App& app, Options& options);

/// Prints the findings, and throws if the engine is past the tolerance.
void verify(const Options& options, Console& console);

}  // namespace command
