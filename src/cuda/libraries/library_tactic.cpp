#include "cuda/libraries/library_tactic.h"

#include <algorithm>

#include "cuda/tactics/families.h"

namespace stoker::cuda {
namespace {

/// The workspace holds the staging slot, and then what either kernel needs for itself.
class StagedKernel final : public plan::Kernel {
 public:
  StagedKernel(std::shared_ptr<const ir::Group> helper, std::unique_ptr<Kernel> first, std::unique_ptr<Kernel> second)
      : helper_(std::move(helper)), first_(std::move(first)), second_(std::move(second)) {
    const ir::Slot& staging = helper_->slots.back();
    const size_t bytes = *staging.count.integer() * size_of(staging.dtype);
    staging_bytes_ = (bytes + plan::kMemoryAlignment - 1) / plan::kMemoryAlignment * plan::kMemoryAlignment;
  }

  size_t workspace_bytes() const override {
    return staging_bytes_ + std::max(first_->workspace_bytes(), second_->workspace_bytes());
  }

  void run(const plan::Arguments& arguments) const override {
    std::vector slots(arguments.slots.begin(), arguments.slots.end());
    slots.push_back(arguments.workspace);
    const plan::Arguments staged{slots, arguments.symbols,
                                 static_cast<std::byte*>(arguments.workspace) + staging_bytes_, arguments.stream};
    first_->run(staged);
    second_->run(staged);
  }

 private:
  std::shared_ptr<const ir::Group> helper_;
  std::unique_ptr<Kernel> first_;
  std::unique_ptr<Kernel> second_;
  size_t staging_bytes_;
};

class LibraryTactic final : public plan::Tactic {
 public:
  LibraryTactic(LibraryCall call, const ir::Target& target, std::shared_ptr<Backend> backend)
      : call_(std::move(call)), target_(target), backend_(std::move(backend)) {}

  std::string name() const override { return call_.name; }

  void compile(plan::Binaries& binaries) override {
    if (call_.handle->has_gpu()) call_.handle->get();  // Slow the first time, so best done beside other compiles.
    if (call_.stores.helper) helper().compile(binaries);
  }

  std::unique_ptr<plan::Kernel> load(plan::Binaries& binaries) override {
    std::unique_ptr<plan::Kernel> first = call_.load();
    if (!call_.stores.helper) return first;
    std::unique_ptr<plan::Kernel> second = helper().load(binaries);
    if (call_.stores.helper_goes_first) std::swap(first, second);
    return std::make_unique<StagedKernel>(call_.stores.helper, std::move(first), std::move(second));
  }

 private:
  Tactic& helper() {
    const ir::Group& group = *call_.stores.helper;
    if (!helper_) helper_ = recipe_tactic(generated_recipes({group, target_, {}}).at(0), group, backend_);
    return *helper_;
  }

  LibraryCall call_;
  ir::Target target_;
  std::shared_ptr<Backend> backend_;
  std::unique_ptr<Tactic> helper_;
};

}  // namespace

os::SharedLibrary open_optional_library(const std::vector<std::string>& files) {
  try {
    return open_library(files);
  } catch (const Error& error) {
    throw plan::Declined(error.what());
  }
}

std::unique_ptr<plan::Tactic> library_tactic(LibraryCall call, const Problem& problem,
                                             std::shared_ptr<Backend> backend) {
  return std::make_unique<LibraryTactic>(std::move(call), problem.target, std::move(backend));
}

Context LazyHandle::context() const {
  STOKER_CHECK(context_, "cannot load a library's kernel without a GPU");
  return *context_;
}

void* LazyHandle::get() {
  const std::lock_guard lock(mutex_);
  if (!handle_) handle_ = create_(context());
  return handle_.get();
}

}  // namespace stoker::cuda
