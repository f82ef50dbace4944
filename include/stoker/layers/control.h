// Loops and conditionals. A layer is inside one if it depends on one of its inputs, recurrences or iterators.
#pragma once

#include <cstdint>

#include "stoker/layers/layer.h"

namespace nvinfer1 {

class IIfConditional;
class ILoop;

class IIfConditionalBoundaryLayer : public ILayer {
 public:
  virtual IIfConditional* getConditional() const noexcept = 0;
};

class IConditionLayer : public IIfConditionalBoundaryLayer {};

class IIfConditionalInputLayer : public IIfConditionalBoundaryLayer {};

class IIfConditionalOutputLayer : public IIfConditionalBoundaryLayer {};

/// Runs one of two branches. Its network owns it.
class IIfConditional : stoker::Interface {
 public:
  virtual const char* getName() const noexcept = 0;
  virtual void setName(const char* name) noexcept = 0;
  /// A scalar of kBOOL.
  virtual IConditionLayer* setCondition(ITensor& condition) noexcept = 0;
  virtual IIfConditionalInputLayer* addInput(ITensor& input) noexcept = 0;
  /// The two have one type and one rank.
  virtual IIfConditionalOutputLayer* addOutput(ITensor& trueSubgraphOutput, ITensor& falseSubgraphOutput) noexcept = 0;

 protected:
  virtual ~IIfConditional() = default;
};

class ILoopBoundaryLayer : public ILayer {
 public:
  virtual ILoop* getLoop() const noexcept = 0;
};

/// Input 0 in the first iteration, and then what input 1 was in the one before.
class IRecurrenceLayer : public ILoopBoundaryLayer {};

/// A number of iterations, or a condition that is tested before each.
enum class TripLimit : int32_t { kCOUNT = 0, kWHILE = 1 };

class ITripLimitLayer : public ILoopBoundaryLayer {
 public:
  virtual TripLimit getTripLimit() const noexcept = 0;
};

/// One slice of its input in each iteration.
class IIteratorLayer : public ILoopBoundaryLayer {
 public:
  virtual int32_t getAxis() const noexcept = 0;
  virtual void setAxis(int32_t axis) noexcept = 0;
  virtual bool getReverse() const noexcept = 0;
  virtual void setReverse(bool reverse) noexcept = 0;
};

/// A recurrence's value after the last iteration, or a tensor's values in all of them, along a new axis.
enum class LoopOutput : int32_t { kLAST_VALUE = 0, kCONCATENATE = 1, kREVERSE = 2 };

/// Optional input: 1 the length of the new axis. What the iterations leave of it is 0.
class ILoopOutputLayer : public ILoopBoundaryLayer {
 public:
  virtual LoopOutput getLoopOutput() const noexcept = 0;
  virtual int32_t getAxis() const noexcept = 0;
  virtual void setAxis(int32_t axis) noexcept = 0;
};

/// It needs a trip limit, and may have one of each kind. Its network owns it.
class ILoop : stoker::Interface {
 public:
  virtual const char* getName() const noexcept = 0;
  virtual void setName(const char* name) noexcept = 0;
  virtual IRecurrenceLayer* addRecurrence(ITensor& initialValue) noexcept = 0;
  virtual ITripLimitLayer* addTripLimit(ITensor& tensor, TripLimit limit) noexcept = 0;
  virtual IIteratorLayer* addIterator(ITensor& tensor, int32_t axis = 0, bool reverse = false) noexcept = 0;
  virtual ILoopOutputLayer* addLoopOutput(ITensor& tensor, LoopOutput outputKind, int32_t axis = 0) noexcept = 0;

 protected:
  virtual ~ILoop() = default;
};

}  // namespace nvinfer1
