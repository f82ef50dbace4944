// Kinds of flag that several groups of options use.
#pragma once

#include <CLI/CLI.hpp>

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <string>

#include "support/failure.h"

namespace command {

/// Adds a flag with a value, which `read` takes in. Its errors get the flag's name.
inline CLI::Option* add_parsed(CLI::App& app, const std::string& flag, const std::string& help,
                               const std::function<void(const std::string&)>& read) {
  const auto named = [flag, read](const std::string& text) {
    try {
      read(text);
    } catch (const std::runtime_error& failure) {
      fail("{}: {}", flag, failure.what());
    }
  };
  return app.add_option_function<std::string>(flag, named, help);
}

/// The folder is checked now, so that a slip does not cost a whole build.
inline void add_output_file(CLI::App& app, const std::string& flag, std::string& path, const std::string& help) {
  add_parsed(app, flag, help, [&path](const std::string& text) {
    const std::filesystem::path file = std::filesystem::absolute(text);
    if (!std::filesystem::is_directory(file.parent_path()))
      fail("there is no folder '{}'", file.parent_path().string());
    if (std::filesystem::is_directory(file)) fail("'{}' is a folder", text);
    path = text;
  })->type_name("FILE");
}

/// Unlike CLI::Range, it refuses NaN.
inline CLI::Validator between(double least, double most) {
  const auto check = [=](const std::string& text) {
    const double number = std::strtod(text.c_str(), nullptr);
    return number >= least && number <= most ? "" : fmt::format("expected {} to {}, found {}", least, most, text);
  };
  return {check, ""};
}

}  // namespace command
