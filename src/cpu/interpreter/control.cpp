#include <algorithm>
#include <chrono>
#include <cstring>
#include <numeric>

#include "cpu/interpreter/instructions.h"

namespace stoker::cpu::instructions {

void read_symbol(const Instruction& instruction, const Frame& frame, Strip /*strip*/) {
  frame.integer(instruction.result) = frame.symbols[instruction.immediate];
}

void read_clock(const Instruction& instruction, const Frame& frame, Strip /*strip*/) {
  frame.integer(instruction.result) = std::chrono::system_clock::now().time_since_epoch().count();
}

void positions(const Instruction& instruction, const Frame& frame, Strip strip) {
  auto* result = frame.at<int64_t>(instruction.result);
  std::iota(result, result + strip.lanes, strip.first);
}

void loop_in_strips(const Instruction& instruction, const Frame& frame, Strip /*strip*/) {
  const int64_t extent = frame.integer(instruction.operands[0]);
  for (int64_t first = 0; first < extent; first += kStripLanes)
    run_block(instruction.body, frame, {first, static_cast<int>(std::min<int64_t>(kStripLanes, extent - first))});
}

void loop_in_steps(const Instruction& instruction, const Frame& frame, Strip strip) {
  const int64_t extent = frame.integer(instruction.operands[0]);
  for (int64_t counter = 0; counter < extent; ++counter) {
    frame.integer(instruction.operands[1]) = counter;
    run_block(instruction.body, frame, strip);
  }
}

void loop_over_lanes(const Instruction& instruction, const Frame& frame, Strip strip) {
  const size_t bytes = instruction.immediate;
  for (int lane = 0; lane < strip.lanes; ++lane) {
    frame.integer(instruction.operands[1]) = strip.first + lane;
    run_block(instruction.body, frame, {});
    std::memcpy(frame.at<std::byte>(instruction.result) + lane * bytes, frame.at<std::byte>(instruction.operands[0]),
                bytes);
  }
}

}  // namespace stoker::cpu::instructions
