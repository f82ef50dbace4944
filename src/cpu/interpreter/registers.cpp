#include "cpu/interpreter/registers.h"

#include <algorithm>
#include <map>

namespace stoker::cpu {
namespace {

constexpr size_t kCacheLine = 64;

/// When each register is in use, by a clock that ticks at each instruction.
class Lifetimes {
 public:
  struct Span {
    int first = 0;  ///< 0 if nothing names it.
    int last = 0;
  };

  Lifetimes(Routine& routine, size_t registers) : spans(registers) {
    walk(routine.preamble);
    walk(routine.loops);
  }

  std::vector<Span> spans;
  std::vector<Register*> mentions;

 private:
  void note(Register& mention) {
    Span& span = spans[mention];
    span = {span.first == 0 ? now_ : span.first, now_};
    mentions.push_back(&mention);
  }

  /// What a loop takes from outside lives until its end.
  void repeated(auto walk_body) {
    const int start = now_;
    const size_t earlier = mentions.size();
    walk_body();
    ++now_;
    for (const Register* mention : std::span(mentions).subspan(earlier))
      if (spans[*mention].first <= start) spans[*mention].last = now_;
  }

  void walk(Block& block) {
    for (Instruction& instruction : block) {
      ++now_;
      note(instruction.result);
      for (Register& operand : instruction.operands) note(operand);
      if (instruction.body.empty()) continue;
      repeated([&] { walk(instruction.body); });
      spans[instruction.result].last = now_;
    }
  }

  void walk(std::span<Routine::Loop> nest) {
    if (nest.empty()) return;
    repeated([&] {
      walk(nest.front().body);
      walk(nest.subspan(1));
    });
  }

  int now_ = 0;
};

}  // namespace

void place_registers(Routine& routine, std::span<const size_t> bytes) {
  const Lifetimes lifetimes(routine, bytes.size());
  std::vector<Register> offsets(bytes.size());
  std::vector<Register> vectors;
  size_t used = 0;
  for (Register number = 0; number < bytes.size(); ++number) {
    if (bytes[number] > sizeof(uint64_t))
      vectors.push_back(number);
    else
      offsets[number] = std::exchange(used, used + sizeof(uint64_t));
  }

  std::ranges::stable_sort(vectors, {}, [&](Register number) { return lifetimes.spans[number].first; });
  std::map<size_t, std::multimap<int, Register>> places;  // by size, then by the time of their last use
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
  for (Register* mention : lifetimes.mentions) *mention = offsets[*mention];
  for (Routine::Loop& loop : routine.loops) loop.position = offsets[loop.position];
  for (Routine::Constant& constant : routine.constants) constant.position = offsets[constant.position];
}

}  // namespace stoker::cpu
