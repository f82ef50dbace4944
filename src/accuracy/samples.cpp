#include "accuracy/samples.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "base/error.h"
#include "engine/profile.h"

namespace stoker::accuracy {
namespace {

/// The most that the input takes on its first axis; 0 if it has no such axis, or no limit.
int64_t most_rows(const network::Tensor& input, const network::Profile& limits) {
  if (!input.shape || input.shape->empty()) return 0;
  if (const int64_t declared = input.shape->front().extent; declared >= 0) return declared;
  const auto limit = limits.find(input.name);
  return limit == limits.end() || limit->second.max.empty() ? 0 : limit->second.max[0];
}

std::deque<Tensors> cut(const network::Network& network, const network::Profile& limits, const Tensors& inputs) {
  const auto rows_of = [](const HostTensor& input) { return input.shape.empty() ? 0 : input.shape[0]; };
  const int64_t rows = inputs.empty() ? 0 : rows_of(inputs[0]);
  const int64_t most = inputs.empty() ? 0 : most_rows(network.tensors[network.inputs[0]], limits);
  if (most == 0 || rows <= most) return {inputs};
  for (size_t position = 0; position < inputs.size(); ++position)
    if (rows_of(inputs[position]) != rows || most_rows(network.tensors[network.inputs[position]], limits) != most)
      return {inputs};

  std::deque<Tensors> batches;
  for (int64_t first = 0; first < rows; first += most) {
    for (HostTensor& input : batches.emplace_back(inputs)) {
      const size_t row_bytes = input.data.size() / rows;
      input.shape[0] = std::min(most, rows - first);
      input.data = input.data.slice(first * row_bytes, input.shape[0] * row_bytes);
    }
  }
  return batches;
}

void check(const network::Network& network, const Tensors& batch) {
  engine::symbolic_profiles(network, {profile_of(network, batch)});
  for (size_t position = 0; position < batch.size(); ++position)
    STOKER_CHECK(std::ranges::none_of(to_doubles(batch[position]), [](double x) { return std::isnan(x); }),
                 "input '{}' holds NaN", network.tensors[network.inputs[position]].name);
}

}  // namespace

void widen(network::Profile& profile, const network::Profile& other) {
  for (const auto& [name, added] : other) {
    network::ShapeRange& range = profile.try_emplace(name, added).first->second;
    for (size_t axis = 0; axis < range.min.size(); ++axis) {
      range.min[axis] = std::min(range.min[axis], added.min[axis]);
      range.max[axis] = std::max(range.max[axis], added.max[axis]);
    }
  }
}

Tensors first_rows(const network::Network& network, const Tensors& batch, int64_t rows) {
  network::Profile limits = profile_of(network, batch);
  for (auto& [name, range] : limits) range.max = {rows};
  return cut(network, limits, batch).front();
}

Batches batches_of(const network::Network& network, const network::Profile& limits, int count,
                   const std::function<Sample(int)>& read) {
  STOKER_CHECK(count > 0, "there are no samples");
  Batches batches{.count = 0};
  for (int index = 0; index < count; ++index) {
    const Sample sample = read(index);
    for (const Tensors& batch : cut(network, limits, sample.inputs)) {
      try {
        check(network, batch);
      } catch (const Error& error) {
        fail("the sample '{}' cannot be used: {}", sample.name, error.what());
      }
      widen(batches.shapes, profile_of(network, batch));
      ++*batches.count;
    }
  }
  batches.next = [&network, limits, count, read, index = 0, waiting = std::deque<Tensors>()]() mutable {
    if (waiting.empty() && index < count) waiting = cut(network, limits, read(index++).inputs);
    std::optional<Tensors> batch;
    if (waiting.empty()) return batch;
    batch = std::move(waiting.front());
    waiting.pop_front();
    return batch;
  };
  return batches;
}

}  // namespace stoker::accuracy
