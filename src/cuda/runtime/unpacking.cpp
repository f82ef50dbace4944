#include "cuda/runtime/unpacking.h"

#include "plan/arena.h"

namespace stoker::cuda {
namespace {

/// Both have the original's slots, and then one for the weights.
struct Steps {
  explicit Steps(const ir::Group& group) : multiply(group) {
    const ir::Product& packed = *group.as<ir::Product>();
    const ir::Shape shape{1, group.domain[2], packed.depth()};
    const ir::View weights{static_cast<int>(group.slots.size()), 0, shape, {product(shape), shape[2], 1}};
    multiply.slots.push_back({.dtype = group.slots[packed.a.slot].dtype, .count = product(shape)});
    multiply.call = ir::Product{packed.a, weights};
    const ir::Index at = indices_of(ir::Shape{shape[1], shape[2]});
    const ir::Index index{0, at[0], at[1]};
    unpack = {.slots = multiply.slots,
              .domain = {shape[1], shape[2]},
              .stores = {{weights.slot, weights.offset_of(index), weight_at(group, index)}}};
    bytes = plan::aligned(product(shape).bounds().high * size_of(multiply.slots.back().dtype));
  }

  ir::Group unpack;
  ir::Group multiply;
  size_t bytes;
};

class UnpackingKernel : public plan::Kernel {
 public:
  UnpackingKernel(std::shared_ptr<const Steps> steps, std::unique_ptr<Kernel> unpack, std::unique_ptr<Kernel> multiply)
      : steps_(std::move(steps)), unpack_(std::move(unpack)), multiply_(std::move(multiply)) {}

  size_t workspace_bytes() const override { return steps_->bytes + multiply_->workspace_bytes(); }
  bool amendable() const override { return unpack_->amendable() && multiply_->amendable(); }

  void run(const plan::Arguments& given) const override {
    std::vector<void*> slots(given.slots.begin(), given.slots.end());
    slots.push_back(given.workspace);
    plan::Arguments arguments = given;
    arguments.slots = slots;
    arguments.workspace = static_cast<std::byte*>(given.workspace) + steps_->bytes;
    unpack_->run(arguments);
    multiply_->run(arguments);
  }

 private:
  std::shared_ptr<const Steps> steps_;
  std::unique_ptr<Kernel> unpack_, multiply_;
};

class UnpackingTactic : public plan::Tactic {
 public:
  UnpackingTactic(std::shared_ptr<const Steps> steps, std::unique_ptr<Tactic> unpack, std::unique_ptr<Tactic> multiply)
      : steps_(std::move(steps)), unpack_(std::move(unpack)), multiply_(std::move(multiply)) {}

  std::string name() const override { return "unpack_then_" + multiply_->name(); }

  void compile(plan::Binaries& binaries) override {
    unpack_->compile(binaries);
    multiply_->compile(binaries);
  }

  std::unique_ptr<plan::Kernel> load(plan::Binaries& binaries) override {
    return std::make_unique<UnpackingKernel>(steps_, unpack_->load(binaries), multiply_->load(binaries));
  }

 private:
  std::shared_ptr<const Steps> steps_;
  std::unique_ptr<Tactic> unpack_, multiply_;
};

}  // namespace

plan::Tactics unpacking_tactics(const ir::Group& group, const std::function<plan::Tactics(const ir::Group&)>& offer) {
  const auto steps = std::make_shared<const Steps>(group);
  plan::Tactics tactics;
  for (auto& multiply : offer(steps->multiply))
    if (!multiply->last_resort())
      tactics.push_back(
          std::make_unique<UnpackingTactic>(steps, std::move(offer(steps->unpack).at(0)), std::move(multiply)));
  return tactics;
}

}  // namespace stoker::cuda
