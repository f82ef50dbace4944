#include <deque>
#include <functional>
#include <memory>

#include "api/boundary.h"
#include "api/parser_error.h"
#include "api/refitter.h"
#include "api/values.h"
#include "onnx/reader.h"

namespace stoker::api {
namespace {

class ParserRefitter final : public nvonnxparser::IParserRefitter {
 public:
  ParserRefitter(nvinfer1::IRefitter& refitter, Log log)
      : given_(static_cast<Refitter&>(refitter).given()), log_(std::move(log)) {}

  bool refitFromBytes(const void* model, size_t size, const char* path) noexcept override {
    return take_from(__func__, path, [&] { return read_model(model, size, path); });
  }
  bool refitFromFile(const char* path) noexcept override {
    return take_from(__func__, path, [&] { return onnx::read_file(required(path, "the path")); });
  }

  int getNbErrors() const noexcept override { return static_cast<int>(errors_.size()); }
  const nvonnxparser::IParserError* getError(int index) const noexcept override {
    return guard(log_, __func__, nullptr, [&] { return &item_at(errors_, index, "error"); });
  }
  void clearErrors() noexcept override { errors_.clear(); }

 private:
  bool take_from(const char* call, const char* path, const std::function<network::Network()>& read) noexcept {
    return attempt(log_, call, [&] {
      try {
        network::NamedWeights taken = matching(network::named_weights(read()));
        taken.merge(given_->weights);
        given_->weights = std::move(taken);
      } catch (const Error& error) {
        errors_.emplace_back(Attempt{call, text_or_empty(path)}, nvonnxparser::ErrorCode::kREFIT_FAILED, error.what());
        throw;
      }
    });
  }

  /// Copies, as the model's file may change before the refit.
  network::NamedWeights matching(const network::NamedWeights& offered) const {
    network::NamedWeights taken;
    for (const auto& [name, wanted] : given_->prototypes) {
      const auto found = offered.find(name);
      if (found == offered.end() && given_->weights.contains(name)) continue;
      STOKER_CHECK(found != offered.end(),
                   "the model lacks the engine's weights '{}'; was it exported in the same way?", name);
      const auto& [dtype, shape, data] = found->second;
      STOKER_CHECK(dtype == wanted.dtype && shape == wanted.shape,
                   "'{}' is {} {} in the engine, but {} {} in the model", name, info(wanted.dtype).label,
                   to_string(wanted.shape), info(dtype).label, to_string(shape));
      taken[name] = {dtype, shape, Bytes::copy(data.data(), data.size())};
    }
    return taken;
  }

  std::shared_ptr<Refitter::Given> given_;
  Log log_;
  std::deque<ParserError> errors_;
};

}  // namespace
}  // namespace stoker::api

nvonnxparser::IParserRefitter* nvonnxparser::createParserRefitter(nvinfer1::IRefitter& refitter,
                                                                  nvinfer1::ILogger& logger) noexcept {
  return stoker::api::create_with<stoker::api::ParserRefitter>(logger, refitter);
}
