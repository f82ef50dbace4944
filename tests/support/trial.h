// Runs one Group on any device, and holds the result against the CPU's interpreter.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <optional>
#include <vector>

#include "plan/device.h"

namespace stoker::test {

/// The content of each of a Group's slots.
using SlotData = std::vector<std::vector<std::byte>>;

/// The elements, whatever their type.
std::vector<double> values_of(std::span<const std::byte> data, DType dtype);

class Trial {
 public:
  /// Slots that are read get seeded random elements: standard normal reals, integers from 0 to 99, or truth values.
  /// Slots that are written start out poisoned. The Group must outlive the trial.
  explicit Trial(const ir::Group& group, std::vector<int64_t> symbols = {}, uint32_t seed = 1);
  /// Starts from this content instead, in the written slots too.
  Trial(const ir::Group& group, std::vector<int64_t> symbols, SlotData initial)
      : group_(group), symbols_(std::move(symbols)), initial_(std::move(initial)) {}

  /// Replaces a slot's elements, for a test that needs particular ones.
  void fill(int slot, const std::function<double(int64_t position)>& element);
  std::vector<double> input(int slot) const;

  /// Compiles, loads and runs the tactic, and returns every slot. Guard regions lie around each buffer and the
  /// workspace; it throws if the tactic changes one, or changes a slot that the Group only reads.
  SlotData run(plan::Device& device, plan::Tactic& tactic) const;
  SlotData run(plan::Device& device, const plan::Kernel& kernel, bool backwards = false) const;

  /// What the interpreter makes of the Group, with its call inlined. It is computed once.
  const SlotData& expected() const;
  std::vector<double> expected(int slot) const;
  /// Puts another reference's result in the interpreter's place.
  void expect(SlotData result) { expected_ = std::move(result); }

  /// Integers must be equal, elements that no store reaches must keep their poison, and a real may be off by
  /// `tolerance` times the sum of its own size and the slot's root mean square. The default suits the narrowest type
  /// that the Group rounds to.
  testing::AssertionResult matches(const SlotData& result, std::optional<double> tolerance = {}) const;

  /// `run`, then `matches`; an exception counts as a failure.
  testing::AssertionResult check(plan::Device& device, plan::Tactic& tactic,
                                 std::optional<double> tolerance = {}) const;

 private:
  const ir::Group& group_;
  std::vector<int64_t> symbols_;
  SlotData initial_;
  mutable std::optional<SlotData> expected_;
};

}  // namespace stoker::test
