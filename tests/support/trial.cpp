#include "support/trial.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "cpu/device.h"
#include "cpu/elements.h"
#include "cpu/tactics.h"

namespace stoker::test {
namespace {

constexpr size_t kGuardBytes = 1024;
/// NaN in every real type, so that reading it spoils the result.
constexpr std::byte kPoison{0xFF};
/// All ones would be -1, a likely result.
constexpr std::byte kIntegerPoison{0xA5};

/// Device memory between two guard regions.
class GuardedBuffer {
 public:
  GuardedBuffer(plan::Device& device, std::span<const std::byte> content)
      : device_(device), bytes_(content.size() + 2 * kGuardBytes), memory_(device.allocate(bytes_)) {
    std::vector<std::byte> image(bytes_, kPoison);
    std::ranges::copy(content, image.begin() + kGuardBytes);
    device.upload(memory_.get(), image.data(), bytes_);
  }

  void* address() const { return static_cast<std::byte*>(memory_.get()) + kGuardBytes; }

  std::vector<std::byte> download(const std::string& name) const {
    std::vector<std::byte> image(bytes_);
    device_.download(image.data(), memory_.get(), bytes_);
    STOKER_CHECK(std::ranges::count(std::span(image).first(kGuardBytes), kPoison) == kGuardBytes,
                 "bytes before {} were written", name);
    STOKER_CHECK(std::ranges::count(std::span(image).last(kGuardBytes), kPoison) == kGuardBytes,
                 "bytes after {} were written", name);
    return {image.begin() + kGuardBytes, image.end() - kGuardBytes};
  }

 private:
  plan::Device& device_;
  size_t bytes_;
  plan::Memory memory_;
};

bool is_written(const ir::Group& group, int slot) { return std::ranges::count(group.written_slots(), slot) != 0; }

/// About one unit in the last place of a narrow type; wide types leave room for sums in another order.
double tolerance_of(DType dtype) {
  if (dtype == DType::bf16) return 8e-3;
  if (dtype == DType::f16) return 1e-3;
  return dtype == DType::f32 ? 1e-5 : 1e-12;
}

double default_tolerance(const ir::Group& group, DType stored) {
  double tolerance = tolerance_of(stored);
  for (const ir::Store& store : group.stores)
    for (const ir::Expr& cast : ir::find_all(store.value, ir::Op::cast))
      tolerance = std::max(tolerance, tolerance_of(cast.element()));
  const auto* product = group.as<ir::Product>();
  const auto* attention = group.as<ir::FusedAttention>();
  if ((product && product->tf32) || (attention && attention->tf32))
    tolerance = std::max(tolerance, 2 * tolerance_of(DType::f16));
  return attention ? 2 * tolerance : tolerance;  // its probabilities are rounded too
}

double root_mean_square(const std::vector<double>& values) {
  double sum = 0;
  double count = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    sum += value * value;
    ++count;
  }
  return std::sqrt(sum / std::max(count, 1.0));
}

std::vector<size_t> mismatches(std::span<const std::byte> got, std::span<const std::byte> wanted, DType dtype,
                               double tolerance) {
  const std::vector<double> a = values_of(got, dtype);
  const std::vector<double> b = values_of(wanted, dtype);
  const double scale = root_mean_square(b);
  const size_t bytes = size_of(dtype);
  const auto agree = [&](size_t k) {
    if (!is_real(dtype)) return std::ranges::equal(got.subspan(k * bytes, bytes), wanted.subspan(k * bytes, bytes));
    if (!std::isfinite(b[k])) return a[k] == b[k] || (std::isnan(a[k]) && std::isnan(b[k]));
    return std::abs(a[k] - b[k]) <= tolerance * (std::abs(b[k]) + scale);
  };
  std::vector<size_t> positions;
  for (size_t k = 0; k < b.size(); ++k)
    if (!agree(k)) positions.push_back(k);
  return positions;
}

}  // namespace

std::vector<double> values_of(std::span<const std::byte> data, DType dtype) {
  std::vector<double> values(data.size() / size_of(dtype));
  ir::with_element_type(dtype, [&]<class T>(T) {
    for (size_t k = 0; k < values.size(); ++k) values[k] = static_cast<double>(cpu::read_element<T>(data.data(), k));
  });
  return values;
}

Trial::Trial(const ir::Group& group, std::vector<int64_t> symbols, uint32_t seed)
    : group_(group), symbols_(std::move(symbols)) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> normal;
  for (int slot = 0; slot < group.slots.size(); ++slot) {
    const DType dtype = group.slots[slot].dtype;
    initial_.emplace_back(ir::evaluate(group.slots[slot].count, symbols_) * size_of(dtype),
                          is_real(dtype) ? kPoison : kIntegerPoison);
    if (is_written(group, slot)) continue;
    fill(slot, [&](int64_t) -> double {
      if (dtype == DType::f8e4m3) return std::round(2 * normal(generator));
      if (is_real(dtype)) return normal(generator);
      if (dtype == DType::i8 || dtype == DType::u8) return static_cast<double>(generator() % 256);
      return static_cast<double>(generator() % (dtype == DType::boolean ? 2 : 100));
    });
  }
}

void Trial::fill(int slot, const std::function<double(int64_t)>& element) {
  expected_.reset();
  ir::with_element_type(group_.slots[slot].dtype, [&]<class T>(T) {
    T* elements = reinterpret_cast<T*>(initial_[slot].data());
    for (size_t k = 0; k < initial_[slot].size() / sizeof(T); ++k) elements[k] = scalar::convert<T>(element(k));
  });
}

std::vector<double> Trial::input(int slot) const { return values_of(initial_[slot], group_.slots[slot].dtype); }

SlotData Trial::run(plan::Device& device, plan::Tactic& tactic) const {
  plan::Binaries binaries;
  tactic.compile(binaries);
  return run(device, *tactic.load(binaries));
}

SlotData Trial::run(plan::Device& device, const plan::Kernel& kernel, bool backwards) const {
  std::vector<GuardedBuffer> buffers;
  std::vector<void*> addresses;
  for (const auto& content : initial_) addresses.push_back(buffers.emplace_back(device, content).address());
  const GuardedBuffer workspace(device, std::vector(kernel.workspace_bytes(), kPoison));
  device.execute([&](plan::Stream stream) {
    kernel.run({addresses, symbols_, workspace.address(), stream, backwards});
  });

  workspace.download("the workspace");
  SlotData result;
  for (int slot = 0; slot < buffers.size(); ++slot) {
    result.push_back(buffers[slot].download(fmt::format("slot {}", slot)));
    STOKER_CHECK(is_written(group_, slot) || result[slot] == initial_[slot], "slot {} is only read, but changed", slot);
  }
  return result;
}

const SlotData& Trial::expected() const {
  const auto load = group_.as<ir::RowSort>()          ? cpu::load_row_sort
                    : group_.as<ir::RowSuppression>() ? cpu::load_suppression
                                                      : cpu::load_interpreted;
  if (!expected_) expected_ = run(*cpu::open_device(), *load(group_));
  return *expected_;
}

std::vector<double> Trial::expected(int slot) const { return values_of(expected()[slot], group_.slots[slot].dtype); }

testing::AssertionResult Trial::matches(const SlotData& result, std::optional<double> tolerance) const {
  constexpr size_t kMostShown = 8;
  for (const int slot : group_.written_slots()) {
    const DType dtype = group_.slots[slot].dtype;
    const std::vector<size_t> wrong =
        mismatches(result[slot], expected()[slot], dtype, tolerance.value_or(default_tolerance(group_, dtype)));
    if (wrong.empty()) continue;
    const std::vector<double> got = values_of(result[slot], dtype);
    const std::vector<double> wanted = expected(slot);
    std::string text = fmt::format("{} of the {} elements of slot {} are wrong", wrong.size(), got.size(), slot);
    for (const size_t k : std::span(wrong).first(std::min(wrong.size(), kMostShown)))
      text += fmt::format("\n  [{}] is {:.7g}, not {:.7g}", k, got[k], wanted[k]);
    return testing::AssertionFailure() << text << "\n" << ir::to_string(group_);
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult Trial::check(plan::Device& device, plan::Tactic& tactic,
                                      std::optional<double> tolerance) const {
  try {
    return matches(run(device, tactic), tolerance) << " (tactic " << tactic.name() << ")";
  } catch (const std::exception& error) {
    return testing::AssertionFailure() << "tactic " << tactic.name() << ": " << error.what();
  }
}

}  // namespace stoker::test
