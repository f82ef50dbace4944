#pragma once

#include <vector>

#include "accuracy/probes.h"

namespace stoker::accuracy {

/// The magnitudes that one tensor has had, and the ways to choose its range from them.
class Histogram {
 public:
  /// The reading's peak must be finite.
  void add(const Reading& reading);

  double peak() const { return peak_; }
  /// The least range that holds this share of the values.
  double range_holding(double share) const;
  /// The range whose INT8 rounding loses the least information, by Kullback-Leibler divergence.
  double range_of_least_divergence() const;

 private:
  static constexpr int kBins = 4096;

  double divergence_if_cut_at(int bins) const;
  double edge(int bins) const;

  double peak_ = 0;
  double limit_ = 0;  ///< Where the last bin ends. It doubles as needed, so that bins merge exactly.
  double zeros_ = 0;  ///< Counted apart: every range holds them exactly.
  std::vector<double> counts_ = std::vector<double>(kBins);
};

}  // namespace stoker::accuracy
