#include "cpu/interpreter/registers.h"

#include <algorithm>
#include <map>
#include <utility>

namespace stoker::cpu {
namespace {

/// When each register is in use, by a clock that ticks at each instruction.
class Lifetimes {
 public:
  struct Span {
    int first = 0;  ///< 0 if nothing names it.
    int last = 0;
  };

  Lifetimes(const Routine& routine, size_t registers) : spans(registers) {
    walk(routine.preamble);
    walk(routine.loops);
  }

  std::vector<Span> spans;

 private:
  void note(Register mention) {
    Span& span = spans[mention];
    span = {span.first == 0 ? now_ : span.first, now_};
    mentions_.push_back(mention);
  }

  /// What a loop takes from outside lives until its end.
  void repeated(auto walk_body) {
    const int start = now_;
    const size_t earlier = mentions_.size();
    walk_body();
    ++now_;
    for (const Register mention : std::span(mentions_).subspan(earlier))
      if (spans[mention].first <= start) spans[mention].last = now_;
  }

  void walk(const Block& block) {
    for (const Instruction& instruction : block) {
      ++now_;
      note(instruction.result);
      for (const Register operand : instruction.operands) note(operand);
      if (instruction.body.empty()) continue;
      repeated([&] { walk(instruction.body); });
      spans[instruction.result].last = now_;
    }
  }

  void walk(std::span<const Routine::Loop> nest) {
    if (nest.empty()) return;
    repeated([&] {
      walk(nest.front().body);
      walk(nest.subspan(1));
    });
  }

  int now_ = 0;
  std::vector<Register> mentions_;
};

}  // namespace

void place_registers(Routine& routine, std::span<const size_t> bytes) {
  const Lifetimes lifetimes(routine, bytes.size());
  std::vector<size_t>& offsets = routine.register_offsets;
  offsets.resize(bytes.size());
  std::vector<Register> vectors;
  size_t used = 0;
  for (Register number = 0; number < bytes.size(); ++number) {
    if (bytes[number] > sizeof(uint64_t))
      vectors.push_back(number);
    else
      offsets[number] = std::exchange(used, used + sizeof(uint64_t));
  }

  std::ranges::stable_sort(vectors, {}, [&](Register number) { return lifetimes.spans[number].first; });
  std::map<size_t, std::multimap<int, size_t>> places;  // by size, then by the time of their last use
  for (const Register number : vectors) {
    auto& of_its_size = places[bytes[number]];
    if (!of_its_size.empty() && of_its_size.begin()->first < lifetimes.spans[number].first) {
      offsets[number] = of_its_size.extract(of_its_size.begin()).mapped();
    } else {
      offsets[number] = (used + kCacheLine - 1) / kCacheLine * kCacheLine;
      used = offsets[number] + bytes[number];
    }
    of_its_size.emplace(lifetimes.spans[number].last, offsets[number]);
  }

  routine.register_bytes = used;
}

}  // namespace stoker::cpu
