#pragma once

#include "api/fixture.h"

namespace api_test {

inline ITensor& result(ILayer* layer) { return *layer->getOutput(0); }
inline Shape result_shape(ILayer* layer) { return shape_of(result(layer).getDimensions()); }

/// 1, 2, 3, ...
inline Floats counting(int count) {
  Floats values(count);
  for (int index = 0; index < count; ++index) values[index] = static_cast<float>(index + 1);
  return values;
}

/// Many layers share one build: `expect` makes each an output, and `check` runs them all.
class LayerTest : public ApiTest {
 protected:
  ITensor& constant(const Dims& dims, const Floats& values) {
    return result(network->addConstant(dims, weights(values)));
  }
  ITensor& integers(const Dims& dims, const std::vector<int32_t>& values) {
    return result(network->addConstant(dims, {DataType::kINT32, values.data(), std::ssize(values)}));
  }
  ITensor& reshaped(ITensor& x, const Dims& dims) {
    auto* shuffle = network->addShuffle(x);
    shuffle->setReshapeDimensions(dims);
    return result(shuffle);
  }
  ITensor& combine(ITensor& a, ElementWiseOperation operation, ITensor& b) {
    return result(network->addElementWise(a, b, operation));
  }

  void expect(ILayer* layer, const Shape& shape, const Floats& values) { expect(result(layer), shape, values); }
  void expect(ITensor& tensor, const Shape& shape, const Floats& values) {
    const std::string name = "out" + std::to_string(expected_.size());
    EXPECT_EQ(shape_of(tensor.getDimensions()), shape) << name;
    tensor.setName(name.c_str());
    network->markOutput(tensor);
    expected_[name] = values;
  }

  void check(const Feed& inputs) { check(*own(build_and_load()->createExecutionContext()), inputs); }
  void check(IExecutionContext& context, const Feed& inputs) {
    Feed outputs = run(context, inputs);
    for (const auto& [name, values] : expected_) EXPECT_THAT(outputs[name], Near(values)) << name;
  }

 private:
  Feed expected_;
};

}  // namespace api_test
