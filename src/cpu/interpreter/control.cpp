#include <algorithm>
#include <chrono>
#include <cstring>
#include <numeric>

#include "cpu/interpreter/instructions.h"

namespace stoker::cpu::instructions {

void read_symbol(const Instruction& instruction, const Frame& frame, const Strip& /*strip*/) {
  frame.integer(instruction.result) = frame.symbols[instruction.immediate];
}

void read_clock(const Instruction& instruction, const Frame& frame, const Strip& /*strip*/) {
  frame.integer(instruction.result) = std::chrono::system_clock::now().time_since_epoch().count();
}

void positions(const Instruction& instruction, const Frame& frame, const Strip& strip) {
  const Range& range = instruction.axes == kAlongRows ? strip.rows : strip.columns;
  auto* result = frame.at<int64_t>(instruction.result);
  std::iota(result, result + range.count, range.first);
}

void loop_along_columns(const Instruction& instruction, const Frame& frame, const Strip& strip) {
  const int64_t extent = frame.integer(instruction.operands[0]);
  const int64_t step = kStripLanes / strip.rows.count;
  for (int64_t first = 0; first < extent; first += step)
    run_block(instruction.body, frame, {strip.rows, {first, std::min(step, extent - first)}});
}

void loop_along_rows(const Instruction& instruction, const Frame& frame, const Strip& strip) {
  const int64_t extent = frame.integer(instruction.operands[0]);
  const int64_t step = rows_in_a_strip(strip.columns.count);
  for (int64_t first = 0; first < extent; first += step)
    run_block(instruction.body, frame, {{first, std::min(step, extent - first)}, strip.columns});
}

void loop_in_steps(const Instruction& instruction, const Frame& frame, const Strip& strip) {
  const int64_t extent = frame.integer(instruction.operands[0]);
  for (int64_t counter = 0; counter < extent; ++counter) {
    frame.integer(instruction.operands[1]) = counter;
    run_block(instruction.body, frame, strip);
  }
}

void loop_over_lanes(const Instruction& instruction, const Frame& frame, const Strip& strip) {
  const size_t bytes = instruction.immediate;
  for (int64_t lane = 0; lane < strip.columns.count; ++lane) {
    frame.integer(instruction.operands[1]) = strip.columns.first + lane;
    run_block(instruction.body, frame, {});
    std::memcpy(frame.at<std::byte>(instruction.result) + lane * bytes, frame.at<std::byte>(instruction.operands[0]),
                bytes);
  }
}

}  // namespace stoker::cpu::instructions
