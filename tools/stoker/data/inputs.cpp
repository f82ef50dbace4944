#include "data/inputs.h"

#include <algorithm>

#include "data/numpy.h"
#include "support/files.h"

namespace command {
namespace {

Array array_for(const std::string& input, const std::string& archive) {
  std::vector<NamedArray> arrays = read_arrays(archive);
  const auto found = arrays.size() == 1 ? arrays.begin() : std::ranges::find(arrays, input, &NamedArray::name);
  if (found == arrays.end()) fail("none of the {} arrays in '{}' is named '{}'", arrays.size(), archive, input);
  return std::move(found->array);
}

}  // namespace

Inputs::Inputs(const Options& options) : shapes_(options.shapes), files_{.flag = options.input_files.flag} {
  for (const auto& [name, path] : options.input_files.values) {
    if (path.ends_with(".npz")) {
      files_.values[name] = {path, true, array_for(name, path)};
      continue;
    }
    std::string bytes = read_file(path);
    const bool is_typed = is_npy(bytes) || path.ends_with(".npy");
    try {
      files_.values[name] = {path, is_typed, is_typed ? read_npy(bytes) : Array{.bytes = std::move(bytes)}};
    } catch (const std::runtime_error& failure) {
      fail("cannot read '{}': {}", path, failure.what());
    }
  }
}

void Inputs::check_names(const std::vector<std::string>& names) const {
  shapes_.check_names(names);
  files_.check_names(names);
}

std::optional<Shape> Inputs::flag_for(const std::string& name) const {
  const Shape* given = shapes_.find(name);
  return given != nullptr ? std::optional(*given) : std::nullopt;
}

std::optional<Shape> Inputs::shape_of(const std::string& name) const {
  if (const Shape* shape = shapes_.find(name)) return *shape;
  if (const File* file = files_.find(name); file != nullptr && file->is_typed) return file->array.shape;
  return std::nullopt;
}

void Inputs::check_file(const std::string& name, nvinfer1::DataType type, const Shape& shape) const {
  const File* file = files_.find(name);
  if (file == nullptr) return;
  const Array& array = file->array;
  if (file->is_typed && ((array.type != type && array.type != numpy_type_for(type)) || array.shape != shape))
    fail("input '{}' is {}, but '{}' holds {}", name, describe(type, shape), file->path,
         describe(array.type, array.shape));
  if (!file->is_typed && array.bytes.size() != byte_size(type, shape))
    fail("input '{}' is {}, which is {} bytes, but '{}' holds {} bytes", name, describe(type, shape),
         byte_size(type, shape), file->path, array.bytes.size());
}

std::string Inputs::contents_of(const std::string& name, nvinfer1::DataType type, const Shape& shape) {
  check_file(name, type, shape);
  const File* file = files_.find(name);
  if (file == nullptr) return random_array(type, shape, generator_).bytes;
  return file->is_typed && file->array.type != type ? converted(file->array, type).bytes : file->array.bytes;
}

}  // namespace command
