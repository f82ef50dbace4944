// Loops and conditionals that are built layer by layer.
#include "api/layer_fixture.h"

namespace api_test {
namespace {

using Control = LayerTest;
using enum ElementWiseOperation;

TEST_F(Control, ALoopCarriesIteratesAndConcatenates) {
  ITensor& x = input("x", Dims2(2, 3));
  ILoop* loop = network->addLoop();
  loop->addTripLimit(integers(Dims{}, {3}), TripLimit::kCOUNT);
  auto* total = loop->addRecurrence(constant(Dims{1, {2}}, {0, 100}));
  ITensor& next = combine(result(total), kSUM, result(loop->addIterator(x, 1)));
  total->setInput(1, next);
  expect(loop->addLoopOutput(result(total), LoopOutput::kLAST_VALUE), {2}, {6, 115});
  expect(loop->addLoopOutput(next, LoopOutput::kCONCATENATE, 1), {2, 3}, {1, 3, 6, 104, 109, 115});
  expect(loop->addLoopOutput(result(total), LoopOutput::kREVERSE), {3, 2}, {3, 109, 1, 104, 0, 100});
  auto* padded = loop->addLoopOutput(result(loop->addIterator(x, 1, true)), LoopOutput::kCONCATENATE);
  padded->setInput(1, integers(Dims{}, {4}));
  expect(padded, {4, 2}, {3, 6, 2, 5, 1, 4, 0, 0});
  EXPECT_EQ(total->getLoop(), loop);
  check({{"x", counting(6)}});
}

TEST_F(Control, AWhileLimitIsTestedBeforeEachIteration) {
  ILoop* loop = network->addLoop();
  auto* value = loop->addRecurrence(input("x", Dims{}));
  value->setInput(1, combine(result(value), kPROD, constant(Dims{}, {2})));
  loop->addTripLimit(combine(result(value), kLESS, input("limit", Dims{})), TripLimit::kWHILE);
  output("y", loop->addLoopOutput(result(value), LoopOutput::kLAST_VALUE));
  const auto context = own(build_and_load()->createExecutionContext());
  EXPECT_THAT(run(*context, {{"x", {3}}, {"limit", {24}}})["y"], ElementsAre(24));
  EXPECT_THAT(run(*context, {{"x", {3}}, {"limit", {25}}})["y"], ElementsAre(48));
  EXPECT_THAT(run(*context, {{"x", {3}}, {"limit", {1}}})["y"], ElementsAre(3));
}

TEST_F(Control, AConditionalRunsOneBranch) {
  ITensor& x = input("x", Dims{1, {2}});
  IIfConditional* conditional = network->addIfConditional();
  conditional->setCondition(input("which", Dims{}, DataType::kBOOL));
  ITensor& inside = result(conditional->addInput(x));
  auto* scaled = network->addElementWise(inside, constant(Dims{1, {1}}, {10}), kPROD);
  output("y", conditional->addOutput(result(scaled), result(network->addUnary(inside, UnaryOperation::kNEG))));
  output("z", conditional->addOutput(x, constant(Dims{1, {2}}, {7, 8})));
  EXPECT_EQ(evaluate({{"x", {1, 2}}, {"which", {1}}}), (Feed{{"y", {10, 20}}, {"z", {1, 2}}}));
  EXPECT_EQ(evaluate({{"x", {1, 2}}, {"which", {0}}}), (Feed{{"y", {-1, -2}}, {"z", {7, 8}}}));

  scaled->setOperation(kSUM);
  EXPECT_THAT(evaluate({{"x", {1, 2}}, {"which", {1}}})["y"], ElementsAre(11, 12));
}

TEST_F(Control, ShapesAreKnownAgainAfterBranchesOfDifferentRanks) {
  IIfConditional* conditional = network->addIfConditional();
  conditional->setCondition(input("which", Dims{}, DataType::kBOOL));
  ITensor& x = result(conditional->addInput(input("x", Dims2(3, 2))));
  ITensor& either = result(conditional->addOutput(x, result(network->addReduce(x, ReduceOperation::kSUM, 1, false))));
  expect(network->addReduce(result(network->addShape(either)), ReduceOperation::kPROD, 1, false), {}, {2});
  check({{"x", counting(6)}, {"which", {0}}});
}

TEST_F(Control, LoopsAndConditionalsNest) {
  // Sums the rows' positive elements, and doubles the total after each row.
  ITensor& x = input("x", Dims2(2, 3));
  ITensor& zero = constant(Dims{}, {0});
  ILoop* rows = network->addLoop();
  rows->addTripLimit(input("rows", Dims{}, DataType::kINT32), TripLimit::kCOUNT);
  auto* total = rows->addRecurrence(zero);

  ILoop* columns = network->addLoop();
  columns->addTripLimit(integers(Dims{}, {3}), TripLimit::kCOUNT);
  auto* sum = columns->addRecurrence(result(total));
  ITensor& element = result(columns->addIterator(result(rows->addIterator(x))));
  IIfConditional* positive = network->addIfConditional();
  positive->setCondition(combine(element, kGREATER, zero));
  ITensor& before = result(positive->addInput(result(sum)));
  sum->setInput(1, result(positive->addOutput(combine(before, kSUM, element), before)));

  ITensor& row = result(columns->addLoopOutput(result(sum), LoopOutput::kLAST_VALUE));
  total->setInput(1, combine(row, kSUM, row));
  expect(rows->addLoopOutput(result(total), LoopOutput::kLAST_VALUE), {}, {((1 + 3) * 2 + 5) * 2});
  check({{"x", {1, -2, 3, -4, 5, -6}}, {"rows", {2}}});
}

TEST_F(Control, AnUnfinishedLoopSaysWhatItLacks) {
  ILoop* loop = network->addLoop();
  loop->setName("steps");
  auto* state = loop->addRecurrence(input("x", Dims{1, {2}}));
  auto* next = network->addUnary(result(state), UnaryOperation::kNEG);
  output("y", loop->addLoopOutput(result(state), LoopOutput::kLAST_VALUE));
  EXPECT_EQ(build(), nullptr);
  expect_error({"'steps'", "needs its next value"});
  state->setInput(1, result(next));
  EXPECT_EQ(build(), nullptr);
  expect_error({"no trip limit"});
  loop->addTripLimit(integers(Dims{}, {3}), TripLimit::kCOUNT);
  EXPECT_THAT(evaluate({{"x", {1, 2}}})["y"], ElementsAre(-1, -2));

  output("leak", next);
  EXPECT_EQ(build(), nullptr);
  expect_error({"only a loop output"});
}

}  // namespace
}  // namespace api_test
