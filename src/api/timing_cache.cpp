#include "api/timing_cache.h"

#include "api/boundary.h"
#include "api/config.h"
#include "api/values.h"
#include "engine/timing_cache.h"

namespace stoker::api {

using namespace nvinfer1;

IHostMemory* TimingCache::serialize() const noexcept {
  return guard(log_, __func__, nullptr, [&] { return to_host_memory(shared_->serialize(), log_); });
}

bool TimingCache::combine(const ITimingCache& other, bool /*ignore_mismatch*/) noexcept {
  return attempt(log_, __func__, [&] { shared_->add(*static_cast<const TimingCache&>(other).shared_); });
}

bool TimingCache::reset() noexcept {
  return attempt(log_, __func__, [&] { shared_->clear(); });
}

ITimingCache* Config::createTimingCache(const void* blob, size_t size) const noexcept {
  return guard(log_, __func__, nullptr,
               [&] { return new TimingCache(std::make_shared<engine::TimingCache>(to_span(blob, size), log_), log_); });
}

bool Config::setTimingCache(const ITimingCache& cache, bool /*ignore_mismatch*/) noexcept {
  return attempt(log_, __func__, [&] {
    std::shared_ptr<engine::TimingCache> shared = static_cast<const TimingCache&>(cache).shared();
    cache_.emplace(std::move(shared), log_);
  });
}

}  // namespace stoker::api
