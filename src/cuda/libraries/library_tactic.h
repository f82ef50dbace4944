// What the cuBLASLt and cuDNN tactics share: a call to the library, with a generated kernel for what it cannot do.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "cuda/libraries/library_stores.h"
#include "cuda/runtime/backend.h"
#include "cuda/runtime/gpu.h"

namespace stoker::cuda {

/// As `open_library`, but one that is missing declines.
os::SharedLibrary open_optional_library(const std::vector<std::string>& files);

/// A library's handle for one GPU, made when it is first asked for.
class LazyHandle {
 public:
  LazyHandle(std::optional<Context> context, Handle (*create)(Context)) : context_(context), create_(create) {}

  bool has_gpu() const { return context_.has_value(); }
  Context context() const;
  void* get();

  std::mutex in_use;  ///< For a library whose handle holds the stream, and so serves one call at a time.

 private:
  std::optional<Context> context_;
  Handle (*create_)(Context);
  std::mutex mutex_;
  Handle handle_;
};

struct LibraryCall {
  std::string name;
  LibraryStores stores;
  std::shared_ptr<LazyHandle> handle;
  /// The Kernel is given the staging slot after the Group's own.
  std::function<std::unique_ptr<plan::Kernel>()> load;
};

std::unique_ptr<plan::Tactic> library_tactic(LibraryCall call, const Problem& problem,
                                             std::shared_ptr<Backend> backend);

inline void* address_of(const Matrix& matrix, const plan::Arguments& arguments) {
  return static_cast<std::byte*>(arguments.slots[matrix.slot]) + matrix.offset * size_of(matrix.dtype);
}

/// For a call that issues work. A library may set itself up in its first such call, though the stream is captured.
class LibraryScope {
 public:
  explicit LibraryScope(Context context) : scope_(context) {}

 private:
  Context::Scope scope_;
  RelaxedCapture relaxed_;
};

}  // namespace stoker::cuda
