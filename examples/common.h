// What the examples share.
#pragma once

#include <NvInfer.h>
#include <stoker.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

class Logger : public nvinfer1::ILogger {
  void log(Severity severity, const char* message) noexcept override {
    if (severity <= Severity::kWARNING) std::fprintf(stderr, "%s\n", message);
  }
};

/// A call that fails has already told the logger why.
inline void check(bool succeeded) {
  if (!succeeded) std::exit(EXIT_FAILURE);
}

template <class T>
std::unique_ptr<T> own(T* object) {
  check(object != nullptr);
  return std::unique_ptr<T>(object);
}

inline std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) std::perror(path.c_str());
  check(file.is_open());
  return {std::istreambuf_iterator<char>(file), {}};
}

/// A tensor's worth of values from 0 to 1, in its own type.
inline std::vector<char> sample_bytes(nvinfer1::DataType type, const nvinfer1::Dims& dims) {
  size_t count = 1;
  for (int axis = 0; axis < dims.nbDims; ++axis) {
    if (dims.d[axis] < 0) std::fputs("This example needs an engine whose shapes are fixed.\n", stderr);
    check(dims.d[axis] >= 0);
    count *= static_cast<size_t>(dims.d[axis]);
  }
  std::vector<float> values(count);
  for (size_t k = 0; k < count; ++k) values[k] = static_cast<float>(k * 7 % 101) / 100;
  std::vector<char> bytes(count * stoker::getTypeInfo(type).bytes);
  check(stoker::convertElements(nvinfer1::DataType::kFLOAT, values.data(), type, bytes.data(), count));
  return bytes;
}
