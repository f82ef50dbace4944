#include "stoker/inspect.h"

#include "api/boundary.h"
#include "api/runtime.h"
#include "api/values.h"
#include "inspect/describe.h"

namespace stoker {
namespace {

nvinfer1::IHostMemory* answer(const Log& log, const char* call, const std::function<std::string()>& describe) {
  return api::guard(log, call, nullptr, [&] { return api::to_host_memory(Bytes::adopt(describe()), log); });
}

}  // namespace

nvinfer1::IHostMemory* describeFile(const char* path, nvinfer1::ILogger& logger) noexcept {
  const Log log = api::log_to(logger);
  return answer(log, __func__, [&] { return inspect::describe_file(api::required(path, "the path"), log); });
}

nvinfer1::IHostMemory* describeRun(nvinfer1::IExecutionContext& context, cudaStream_t stream) noexcept {
  const auto& engine = static_cast<const api::Engine&>(context.getEngine());
  return answer(engine.log(), __func__,
                [&] { return inspect::describe_run(*engine.loaded(), api::inner_context(context), stream); });
}

nvinfer1::IHostMemory* describeMachine(nvinfer1::ILogger& logger) noexcept {
  return answer(api::log_to(logger), __func__, inspect::describe_machine);
}

}  // namespace stoker
