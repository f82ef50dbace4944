#include "accuracy/histogram.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace stoker::accuracy {
namespace {

constexpr int kLevels = 128;

}  // namespace

void Histogram::add(const Reading& reading) {
  peak_ = std::max(peak_, reading.peak);
  if (limit_ == 0) limit_ = peak_;
  while (limit_ < peak_) {
    for (size_t bin = 0; bin < kBins; ++bin)
      counts_[bin] = bin < kBins / 2 ? counts_[2 * bin] + counts_[2 * bin + 1] : 0;
    limit_ *= 2;
  }
  for (const double element : reading.elements) {
    const double stands_for = static_cast<double>(reading.count) / static_cast<double>(reading.elements.size());
    if (element == 0)
      zeros_ += stands_for;
    else
      counts_[static_cast<int>(std::min<double>(kBins - 1, std::abs(element) / limit_ * kBins))] += stands_for;
  }
}

double Histogram::edge(int bins) const { return std::min(peak_, limit_ * bins / kBins); }

double Histogram::range_holding(double share) const {
  double may_lie_beyond = (1 - share) * std::reduce(counts_.begin(), counts_.end(), zeros_);
  for (int bins = kBins; share < 1 && bins > 0; --bins) {
    may_lie_beyond -= counts_[bins - 1];
    if (may_lie_beyond < 0) return edge(bins);
  }
  return peak_;
}

double Histogram::range_of_least_divergence() const {
  constexpr int kStep = 16;
  int best = kBins;
  double least = INFINITY;
  for (int bins = kBins; bins >= 2 * kLevels; bins -= kStep) {
    const double divergence = divergence_if_cut_at(bins);
    if (!(divergence < least)) continue;
    least = divergence;
    best = bins;
  }
  return edge(best);
}

// Between the values with those beyond the cut clipped to it, and those within it spread evenly over each level.
double Histogram::divergence_if_cut_at(int bins) const {
  std::vector<double> clipped(counts_.begin(), counts_.begin() + bins);
  const double within = std::reduce(clipped.begin(), clipped.end());
  const double beyond = std::reduce(counts_.begin() + bins, counts_.end());
  clipped.back() += beyond;
  double divergence = 0;
  for (int level = 0; level < kLevels; ++level) {
    const int first = level * bins / kLevels;
    const int end = (level + 1) * bins / kLevels;
    const auto occupied = std::count_if(clipped.begin() + first, clipped.begin() + end, [](double n) { return n > 0; });
    const double spread =
        std::reduce(counts_.begin() + first, counts_.begin() + end) / static_cast<double>(occupied) / within;
    for (int bin = first; bin < end; ++bin)
      if (const double share = clipped[bin] / (within + beyond); share > 0)
        divergence += share * std::log(share / spread);
  }
  return divergence;
}

}  // namespace stoker::accuracy
