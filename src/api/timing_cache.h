#pragma once

#include <memory>
#include <utility>

#include "base/log.h"
#include "engine/builder.h"
#include "stoker/builder.h"

namespace stoker::api {

/// A configuration has a face of its own on the same cache, so the caller may delete this one first.
class TimingCache final : public nvinfer1::ITimingCache {
 public:
  TimingCache(std::shared_ptr<engine::TimingCache> shared, Log log)
      : shared_(std::move(shared)), log_(std::move(log)) {}

  const std::shared_ptr<engine::TimingCache>& shared() const { return shared_; }

  nvinfer1::IHostMemory* serialize() const noexcept override;
  bool combine(const ITimingCache& other, bool ignore_mismatch) noexcept override;
  bool reset() noexcept override;

 private:
  std::shared_ptr<engine::TimingCache> shared_;
  Log log_;
};

}  // namespace stoker::api
