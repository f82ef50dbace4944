// What the command line says of the inputs' shapes and contents.
#pragma once

#include <optional>
#include <random>
#include <string>
#include <vector>

#include "data/array.h"
#include "flags/options.h"
#include "flags/per_input.h"

namespace command {

class Inputs {
 public:
  /// Reads the files.
  explicit Inputs(const Options& options);

  /// Throws if a flag names something that is not among them.
  void check_names(const std::vector<std::string>& names) const;
  /// What --shapes says: a shape, or the elements of a shape input.
  std::optional<Shape> flag_for(const std::string& name) const;
  bool has_file(const std::string& name) const { return files_.find(name) != nullptr; }
  /// From --shapes or a .npy file.
  std::optional<Shape> shape_of(const std::string& name) const;
  /// Throws if the input has a file that does not fit the type and shape.
  void check_file(const std::string& name, nvinfer1::DataType type, const Shape& shape) const;
  /// The input's file, which must fit, or else random values.
  std::string contents_of(const std::string& name, nvinfer1::DataType type, const Shape& shape);

 private:
  struct File {
    std::string path;
    bool is_typed = false;  ///< If not, only the array's bytes are known.
    Array array;
  };

  PerInput<Shape> shapes_;
  PerInput<File> files_;
  std::mt19937 generator_;  ///< Unseeded, so that every run of the command draws the same values.
};

}  // namespace command
