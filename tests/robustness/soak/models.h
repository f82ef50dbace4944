// Two small models whose right answers are known, behind the public API alone. Any failure ends the program.
#pragma once

#include <stoker.h>

#include <memory>
#include <string>

namespace soak {

void require(bool holds, const char* what);

template <class T>
std::unique_ptr<T> owned(T* object) {
  require(object != nullptr, "a call returns an object");
  return std::unique_ptr<T>(object);
}

/// An engine, with what it came from.
struct Loaded {
  std::unique_ptr<nvinfer1::IRuntime> runtime;
  std::unique_ptr<nvinfer1::ICudaEngine> engine;
  std::unique_ptr<stoker::IDevice> device;
};

/// A context with its own stream and buffers.
struct Lane {
  Lane(const Loaded& loaded, size_t bytes);
  /// Sends the staged bytes to "x", and fetches as many of "y" into their place.
  void run(size_t bytes);

  std::unique_ptr<nvinfer1::IExecutionContext> context;
  std::unique_ptr<stoker::IStream> stream;
  std::unique_ptr<stoker::IBuffer> staged, x, y;
};

/// Two products on x[rows, columns, 32], where both extents are dynamic.
class Dense {
 public:
  static constexpr int kMostExtent = 100;
  static Loaded build(const std::string& device, int level);

  explicit Dense(const Loaded& loaded);
  /// Runs on data that `seed` picks, and checks every element.
  void check(int rows, int columns, unsigned seed);
  /// Runs again as before, without waiting.
  void repeat() const;
  void wait() const;

 private:
  Lane lane_;
};

/// The sum of 0..count-1, through a tensor whose size data decides and nothing bounds.
class Counting {
 public:
  static Loaded build(const std::string& device);

  explicit Counting(const Loaded& loaded) : lane_(loaded, sizeof(int64_t)) {}
  void check(int64_t count);

 private:
  Lane lane_;
};

}  // namespace soak
