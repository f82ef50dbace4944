// A loop, as an ONNX Loop.
#include "api/layers/region.h"
#include "api/network.h"

namespace stoker::api {
namespace {

using AnyLoop = Region<ILoop>;

template <class Face, LayerType kType>
class Edge : public Boundary<AnyLoop, Face, kType> {
 public:
  using Boundary<AnyLoop, Face, kType>::Boundary;

  ILoop* getLoop() const noexcept final { return &this->owner(); }
};

class Recurrence final : public Edge<IRecurrenceLayer, LayerType::kRECURRENCE> {
 public:
  using Edge::Edge;

  void joined() override { draft().face(output()).changes_in_loop = true; }

 private:
  Ports ports() const override { return {.most_inputs = 2}; }
  TensorIds sources() const override { return inputs().empty() ? TensorIds() : TensorIds{input()}; }
  TensorId write() override { return input(); }
};

class Limit final : public Edge<ITripLimitLayer, LayerType::kTRIP_LIMIT> {
 public:
  Limit(AnyLoop& loop, TripLimit kind) : Edge(loop), kind_(kind) {}

  TripLimit getTripLimit() const noexcept override { return kind_; }

 private:
  Ports ports() const override { return {.outputs = 0}; }
  TensorId write() override { return kAbsent; }

  TripLimit kind_;
};

class Iterator final : public Edge<IIteratorLayer, LayerType::kITERATOR> {
 public:
  Iterator(AnyLoop& loop, TensorId counter, int32_t axis, bool reverse)
      : Edge(loop), counter_(counter), axis_(axis), reverse_(reverse) {}

  STOKER_SETTING(int32_t, Axis, axis_)
  STOKER_SETTING(bool, Reverse, reverse_)

 private:
  TensorId write() override {
    const TensorId position = reverse_ ? apply("Sub", {integer(-1), counter_}) : counter_;
    return apply("Gather", {input(), position}, {{"axis", int64_t{axis_}}});
  }

  TensorId counter_;
  int32_t axis_;
  bool reverse_;
};

class Result final : public Edge<ILoopOutputLayer, LayerType::kLOOP_OUTPUT> {
 public:
  Result(AnyLoop& loop, LoopOutput kind, int32_t axis) : Edge(loop), kind_(kind), axis_(axis) {}

  void joined() override { result_ = take_result(); }

  LoopOutput getLoopOutput() const noexcept override { return kind_; }
  STOKER_SETTING(int32_t, Axis, axis_)

 private:
  Ports ports() const override { return {.most_inputs = kind_ == LoopOutput::kLAST_VALUE ? 1 : 2}; }

  TensorId write() override {
    TensorId rows = result_;
    if (kind_ == LoopOutput::kLAST_VALUE) return rows;
    if (kind_ == LoopOutput::kREVERSE)
      rows = apply("Slice", {rows, list({-1}), list({INT64_MIN}), list({0}), list({-1})});
    if (has_input(1)) {
      const TensorId length = apply("Reshape", {cast(input(1), DType::i64), list({1})});
      rows = apply("stoker.StridedSlice", {rows, list({0}), length, list({1}), list({0})},
                   {{"mode", std::string("fill")}});
    }
    Extents order = counting(0, input_rank() + 1);
    item_at(order, axis_, "axis");
    std::rotate(order.begin(), order.begin() + 1, order.begin() + axis_ + 1);
    return apply("Transpose", {rows}, {{"perm", order}});
  }

  LoopOutput kind_;
  int32_t axis_;
  TensorId result_ = kAbsent;
};

class Loop final : public AnyLoop {
 public:
  explicit Loop(Draft& draft) {
    constexpr int64_t kFirst = 0;
    counter_ = draft.add_tensor({.name = fmt::format("(Iteration {})", draft.network().tensors.size()),
                                 .weights = HostTensor{DType::i64, {}, Bytes::copy(&kFirst, sizeof kFirst)}});
    draft.face(counter_).changes_in_loop = true;
  }

  IRecurrenceLayer* addRecurrence(ITensor& initial) noexcept override {
    return add(__func__, recurrences_, {&initial}, *this);
  }
  ITripLimitLayer* addTripLimit(ITensor& tensor, TripLimit kind) noexcept override {
    return add(__func__, limits_, {&tensor}, *this, kind);
  }
  IIteratorLayer* addIterator(ITensor& tensor, int32_t axis, bool reverse) noexcept override {
    return add(__func__, iterators_, {&tensor}, *this, counter_, axis, reverse);
  }
  ILoopOutputLayer* addLoopOutput(ITensor& tensor, LoopOutput kind, int32_t axis) noexcept override {
    return add(__func__, exits_, {&tensor}, *this, kind, axis);
  }

 private:
  TensorIds needs() const override {
    TensorIds all;
    for (const Recurrence* state : recurrences_)
      all.insert(all.end(), {state->output(), state->input(0), state->input(1)});
    for (const Limit* limit : limits_) all.push_back(limit->input());
    for (const Result* exit : exits_) all.push_back(exit->input());
    return all;
  }

  TensorId write() override {
    TensorIds states, initial, next;
    for (const Recurrence* state : recurrences_) {
      STOKER_CHECK(state->input(1) != kAbsent, "the recurrence '{}' needs its next value as input 1", state->getName());
      states.push_back(state->output());
      initial.push_back(state->input(0));
      next.push_back(state->input(1));
    }
    STOKER_CHECK(!limits_.empty(), "the loop has no trip limit");

    // A while limit is tested before each iteration. ONNX wants it for the first, and from each for the next.
    const TensorId condition = limit(TripLimit::kWHILE);
    const TensorId entered = scratch();
    TensorIds operands{limit(TripLimit::kCOUNT), kAbsent};
    TensorIds results{entered};
    if (condition != kAbsent) {
      operands[1] = value_given(condition, states, initial, integer(0));
      results[0] = value_given(condition, states, next, apply("Add", {counter_, integer(1)}));
    }
    operands.insert(operands.end(), initial.begin(), initial.end());
    results.insert(results.end(), next.begin(), next.end());

    std::vector<size_t> positions;  // of each exit among the node's outputs
    for (const Result* exit : exits_) {
      const bool is_last = exit->getLoopOutput() == LoopOutput::kLAST_VALUE;
      positions.push_back(is_last ? std::ranges::find(states, exit->input()) - states.begin() : results.size() - 1);
      STOKER_CHECK(!is_last || positions.back() < states.size(),
                   "'{}' is a last value, so its input must be the output of one of the loop's recurrences",
                   exit->getName());
      if (!is_last) results.push_back(exit->input());
    }

    TensorIds parameters{counter_, entered};
    parameters.insert(parameters.end(), states.begin(), states.end());
    const network::Subgraph body = body_between(draft().as_written(), parameters, results, operands);
    const TensorIds outputs = apply_for(static_cast<int>(results.size()) - 1, "Loop", operands, {{"body", body}});
    TensorIds taken;
    for (const size_t position : positions) taken.push_back(outputs[position]);
    return yield(taken);
  }

  TensorId limit(TripLimit kind) const {
    STOKER_CHECK(std::ranges::count(limits_, kind, &Limit::getTripLimit) <= 1,
                 "the loop has two trip limits of one kind");
    const auto found = std::ranges::find(limits_, kind, &Limit::getTripLimit);
    return found == limits_.end() ? kAbsent : (*found)->input();
  }

  /// A tensor of the body, computed again from other values of the states and the counter.
  TensorId value_given(TensorId tensor, TensorIds parameters, const TensorIds& values, TensorId number) {
    std::map<TensorId, TensorId> copies{{counter_, number}};
    for (size_t k = 0; k < values.size(); ++k) copies[parameters[k]] = values[k];
    parameters.push_back(counter_);
    const auto copy_of = [&](TensorId id) { return copies.contains(id) ? copies[id] : id; };
    const network::Network whole = draft().as_written();
    for (const int position : nodes_between(whole, parameters, {tensor})) {
      network::Node node = whole.nodes[position];
      std::ranges::transform(node.inputs, node.inputs.begin(), copy_of);
      for (size_t k = 0; const TensorId copy : emit(node)) copies[node.outputs[k++]] = copy;
    }
    return copy_of(tensor);
  }

  TensorId counter_;
  std::vector<Recurrence*> recurrences_;
  std::vector<Limit*> limits_;
  std::vector<Iterator*> iterators_;
  std::vector<Result*> exits_;
};

}  // namespace

ILoop* Network::addLoop() noexcept { return add<Loop>(__func__, {}, *draft_); }

}  // namespace stoker::api
