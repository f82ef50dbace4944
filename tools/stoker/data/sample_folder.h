#pragma once

#include <stoker.h>

#include <memory>
#include <string>
#include <vector>

#include "data/array.h"
#include "support/console.h"

namespace command {

/// Arrays, in the form that the library takes.
class HeldSample {
 public:
  HeldSample(std::string name, std::vector<NamedArray> arrays);
  HeldSample(const HeldSample&) = delete;
  HeldSample& operator=(const HeldSample&) = delete;

  const stoker::Sample& get() const { return sample_; }

 private:
  std::string name_;
  std::vector<NamedArray> arrays_;
  std::vector<stoker::HostArray> views_;
  stoker::Sample sample_{};
};

/// The .npz and .npy files of a folder in the order of their names, or one such file. Each is read when it is wanted.
std::unique_ptr<stoker::ISamples> open_samples(const std::string& path, Console& console);

}  // namespace command
