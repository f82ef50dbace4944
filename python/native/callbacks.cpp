// The interfaces that Python classes implement. Their methods are declared in stoker/_callbacks.py.
#include <cstring>

#include "module.h"

namespace stoker::python {

using namespace nvinfer1;

namespace {

/// A message may quote names from a model, which need not be UTF-8.
nb::object text_of(const char* message) {
  return nb::steal(PyUnicode_DecodeUTF8(message, static_cast<Py_ssize_t>(std::strlen(message)), "backslashreplace"));
}

class Logger : public ILogger {
  void log(Severity severity, const char* message) noexcept override {
    with_gil("log", false, [&] { return tell<ILogger>(this, "log", severity, text_of(message)); });
  }
};

/// Python counts the references.
class ErrorRecorder : public IErrorRecorder {
  bool reportError(ErrorCode code, ErrorDesc description) noexcept override {
    return with_gil("report_error", false,
                    [&] { return tell<IErrorRecorder>(this, "report_error", code, text_of(description)); });
  }
  RefCount incRefCount() noexcept override { return 1; }
  RefCount decRefCount() noexcept override { return 1; }

  int32_t getNbErrors() const noexcept override { return ask<int32_t, IErrorRecorder>(this, "num_errors", 0); }
  ErrorCode getErrorCode(int32_t index) const noexcept override {
    return ask<ErrorCode, IErrorRecorder>(this, "get_error_code", ErrorCode::kUNSPECIFIED_ERROR, index);
  }
  ErrorDesc getErrorDesc(int32_t index) const noexcept override {
    description_ = ask<std::string, IErrorRecorder>(this, "get_error_desc", "", index);
    return description_.c_str();
  }
  bool hasOverflowed() const noexcept override { return ask<bool, IErrorRecorder>(this, "has_overflowed", false); }
  void clear() noexcept override { tell<IErrorRecorder>(this, "clear"); }

  mutable std::string description_;
};

class GpuAllocator : public IGpuAsyncAllocator {
  void* allocateAsync(uint64_t size, uint64_t alignment, AllocatorFlags flags, cudaStream_t stream) noexcept override {
    return ask<Address, IGpuAllocator>(this, "allocate_async", {}, size, alignment, flags, Address{stream}).value;
  }
  bool deallocateAsync(void* memory, cudaStream_t stream) noexcept override {
    return tell<IGpuAllocator>(this, "deallocate_async", Address{memory}, Address{stream});
  }
};

class Profiler : public IProfiler {
  void reportLayerTime(const char* layer, float milliseconds) noexcept override {
    tell<IProfiler>(this, "report_layer_time", layer, milliseconds);
  }
};

class OutputAllocator : public IOutputAllocator {
  void* reallocateOutputAsync(const char* name, void* current, uint64_t size, uint64_t alignment,
                              cudaStream_t stream) noexcept override {
    return ask<Address, IOutputAllocator>(this, "reallocate_output_async", {}, name, Address{current}, size, alignment,
                                          Address{stream})
        .value;
  }
  void notifyShape(const char* name, const Dims& dims) noexcept override {
    tell<IOutputAllocator>(this, "notify_shape", name, dims);
  }
};

class ProgressMonitor : public IProgressMonitor {
  void phaseStart(const char* phase, const char* parent, int32_t steps) noexcept override {
    tell<IProgressMonitor>(this, "phase_start", phase, parent, steps);
  }
  /// An exception from any callback, such as KeyboardInterrupt, cancels the build.
  bool stepComplete(const char* phase, int32_t step) noexcept override {
    return ask<bool, IProgressMonitor>(this, "step_complete", false, phase, step) && !LongCall::is_failing();
  }
  void phaseFinish(const char* phase) noexcept override { tell<IProgressMonitor>(this, "phase_finish", phase); }
};

}  // namespace

void bind_callbacks(nb::module_& module) {
  using Severity = ILogger::Severity;
  const nb::handle logger = add_callback<ILogger, Logger>(module, "ILogger");
  add_with_methods(logger);
  add_enum<Severity>(logger, "Severity", "",
                     {{"INTERNAL_ERROR", Severity::kINTERNAL_ERROR},
                      {"ERROR", Severity::kERROR},
                      {"WARNING", Severity::kWARNING},
                      {"INFO", Severity::kINFO},
                      {"VERBOSE", Severity::kVERBOSE}});
  add_callback<IErrorRecorder, ErrorRecorder>(module, "IErrorRecorder");
  add_callback<IGpuAllocator, GpuAllocator>(module, "IGpuAllocator");
  add_callback<IProfiler, Profiler>(module, "IProfiler");
  add_callback<IOutputAllocator, OutputAllocator>(module, "IOutputAllocator");
  add_callback<IProgressMonitor, ProgressMonitor>(module, "IProgressMonitor");
}

}  // namespace stoker::python
