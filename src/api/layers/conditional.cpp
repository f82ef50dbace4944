// A conditional, as an ONNX If.
#include "api/layers/region.h"
#include "api/network.h"

namespace stoker::api {
namespace {

using AnyConditional = Region<IIfConditional>;

template <class Face, LayerType kType>
class Side : public Boundary<AnyConditional, Face, kType> {
 public:
  using Boundary<AnyConditional, Face, kType>::Boundary;

  IIfConditional* getConditional() const noexcept final { return &this->owner(); }
};

class Condition final : public Side<IConditionLayer, LayerType::kCONDITION> {
 public:
  using Side::Side;

 private:
  Ports ports() const override { return {.outputs = 0}; }
  TensorId write() override { return kAbsent; }
};

class Input final : public Side<IIfConditionalInputLayer, LayerType::kCONDITIONAL_INPUT> {
 public:
  using Side::Side;

 private:
  TensorId write() override { return input(); }
};

class Result final : public Side<IIfConditionalOutputLayer, LayerType::kCONDITIONAL_OUTPUT> {
 public:
  using Side::Side;

  void joined() override { chosen_ = take_result(); }

 private:
  TensorId write() override { return chosen_; }

  TensorId chosen_ = kAbsent;
};

class Conditional final : public AnyConditional {
 public:
  IConditionLayer* setCondition(ITensor& condition) noexcept override {
    return add(__func__, conditions_, {&condition}, *this);
  }
  IIfConditionalInputLayer* addInput(ITensor& input) noexcept override {
    return add(__func__, entries_, {&input}, *this);
  }
  IIfConditionalOutputLayer* addOutput(ITensor& then, ITensor& otherwise) noexcept override {
    return add(__func__, exits_, {&then, &otherwise}, *this);
  }

 private:
  TensorIds needs() const override {
    TensorIds all = parameters();
    for (const Condition* condition : conditions_) all.push_back(condition->input());
    for (const Result* exit : exits_) all.insert(all.end(), {exit->input(0), exit->input(1)});
    return all;
  }

  TensorIds parameters() const {
    TensorIds all;
    for (const Input* entry : entries_) all.push_back(entry->output());
    return all;
  }

  TensorId write() override {
    STOKER_CHECK(!conditions_.empty(), "the conditional has no condition");
    const network::Network whole = draft().as_written();
    TensorIds operands{conditions_.back()->input()};
    const auto branch = [&](int side) {
      TensorIds results;
      for (const Result* exit : exits_) results.push_back(exit->input(side));
      // An If gives its branches no arguments, so they capture their parameters too.
      const TensorIds captured = parameters();
      operands.insert(operands.end(), captured.begin(), captured.end());
      network::Subgraph body = body_between(whole, captured, results, operands);
      body.first_capture -= static_cast<int>(captured.size());
      body.captures += static_cast<int>(captured.size());
      return body;
    };
    const Attributes branches{{"then_branch", branch(0)}, {"else_branch", branch(1)}};
    return yield(apply_for(static_cast<int>(exits_.size()), "If", operands, branches));
  }

  std::vector<Condition*> conditions_;  ///< The last one holds.
  std::vector<Input*> entries_;
  std::vector<Result*> exits_;
};

}  // namespace

IIfConditional* Network::addIfConditional() noexcept { return add<Conditional>(__func__, {}); }

}  // namespace stoker::api
