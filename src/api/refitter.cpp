#include "api/refitter.h"

#include <vector>

#include "api/boundary.h"
#include "api/runtime.h"
#include "api/values.h"

namespace stoker::api {

using namespace nvinfer1;

namespace {

constexpr Weights kNoWeights{DataType::kFLOAT, nullptr, -1};

bool holds_indices(const HostTensor& weights) { return is_integer(weights.dtype) && size_of(weights.dtype) >= 4; }

}  // namespace

Refitter::Refitter(ICudaEngine& engine, Channel channel)
    : WithChannel(std::move(channel)), engine_(static_cast<Engine&>(engine).loaded()) {
  STOKER_CHECK(engine.isRefittable(),
               "the engine is not refittable; build it with BuilderFlag::kREFIT, or with the command's --refit");
  given_ = std::make_shared<Given>(Given{engine_->weight_prototypes()});
}

const HostTensor& Refitter::prototype(const char* name) const {
  const auto found = given_->prototypes.find(required(name, "the weights' name"));
  STOKER_CHECK(found != given_->prototypes.end(), "the engine has no weights '{}'; getAllWeights lists their names",
               name);
  return found->second;
}

int32_t Refitter::getAllWeights(int32_t size, const char** names) noexcept {
  return guard(log(), __func__, -1, [&] {
    int32_t count = 0;
    for (const auto& [name, weights] : given_->prototypes) {
      if (holds_indices(weights)) continue;
      if (count < size) required(names, "the array of names")[count] = name.c_str();
      ++count;
    }
    return count;
  });
}

Weights Refitter::getWeightsPrototype(const char* name) const noexcept {
  return guard(log(), __func__, kNoWeights, [&] {
    return Weights{to_data_type(prototype(name).dtype), nullptr, prototype(name).count()};
  });
}

bool Refitter::setNamedWeights(const char* name, Weights weights, TensorLocation location) noexcept {
  return attempt(log(), __func__, [&] {
    HostTensor tensor = prototype(name);
    const DType dtype = to_dtype(weights.type);
    STOKER_CHECK(dtype == tensor.dtype && weights.count == tensor.count(),
                 "'{}' needs {} {} values, for its shape {}, but {} {} values were given", name, tensor.count(),
                 info(tensor.dtype).label, to_string(tensor.shape), weights.count, info(dtype).label);
    if (location == TensorLocation::kHOST || weights.count == 0) {
      tensor.data = to_tensor(weights).data;
    } else {
      std::vector<std::byte> bytes(tensor.count() * size_of(dtype));
      engine_->device().download(bytes.data(), required(weights.values, "the weights' address"), bytes.size());
      tensor.data = Bytes::adopt(std::move(bytes));
    }
    given_->weights[name] = std::move(tensor);
  });
}

Weights Refitter::getNamedWeights(const char* name) const noexcept {
  return guard(log(), __func__, kNoWeights, [&] {
    prototype(name);
    STOKER_CHECK(given_->weights.contains(name), "no weights have been given for '{}'", name);
    return to_weights(given_->weights.at(name));
  });
}

bool Refitter::unsetNamedWeights(const char* name) noexcept {
  return guard(log(), __func__, false, [&] { return given_->weights.erase(required(name, "the weights' name")) != 0; });
}

bool Refitter::refitCudaEngine() noexcept {
  return attempt(log(), __func__, [&] { engine_->refit(given_->weights, log()); });
}

bool Refitter::refitCudaEngineAsync(cudaStream_t stream) noexcept {
  return attempt(log(), __func__, [&] {
    engine_->device().synchronize(stream);
    engine_->refit(given_->weights, log());
  });
}

}  // namespace stoker::api

nvinfer1::IRefitter* nvinfer1::createInferRefitter(ICudaEngine& engine, ILogger& logger) noexcept {
  return stoker::api::create_with<stoker::api::Refitter>(logger, engine);
}
