#include "fuzz/runner/stand_in.h"

#include <algorithm>

#include "base/hash.h"
#include "cuda/emulator/guarded_memory.h"

namespace stoker::test {
namespace {

class StandIn final : public plan::Device {
 public:
  StandIn(const ir::Target& target, std::shared_ptr<plan::Device> worker, uint64_t seed)
      : target_(target), worker_(std::move(worker)), seed_(seed) {}

  const ir::Target& target() const override { return target_; }
  std::string description() const override { return target_.name() + " on " + worker_->description(); }

  plan::Tactics tactics(const ir::Group& group, const plan::TacticRequest& request) const override {
    plan::TacticRequest usual = request;
    usual.effort = plan::TacticRequest().effort;
    plan::Tactics tactics = worker_->tactics(group, usual);
    const auto timed = std::ranges::count_if(tactics, [](const auto& tactic) { return !tactic->last_resort(); });
    const uint64_t draw = combine(hash_of(ir::to_string(group)), {seed_, 0}).low;
    if (timed > 1) std::swap(tactics[0], tactics[draw % timed]);
    return tactics;
  }

  plan::Memory allocate(size_t bytes) override {
    plan::Memory memory = emulator::allocate_guarded(bytes, plan::kMemoryAlignment);
    std::fill_n(static_cast<std::byte*>(memory.get()), bytes, std::byte{0xFF});
    return memory;
  }
  void upload(void* to, const void* from, size_t bytes) override { worker_->upload(to, from, bytes); }
  void download(void* to, const void* from, size_t bytes) override { worker_->download(to, from, bytes); }
  void synchronize(plan::Stream stream) override { worker_->synchronize(stream); }
  void execute(const Work& work) override { worker_->execute(work); }
  double time(const Work& work) override { return worker_->time(work); }

 private:
  ir::Target target_;
  std::shared_ptr<plan::Device> worker_;
  uint64_t seed_;
};

}  // namespace

std::shared_ptr<plan::Device> open_stand_in(const ir::Target& target, std::shared_ptr<plan::Device> worker,
                                            uint64_t seed) {
  return std::make_shared<StandIn>(target, std::move(worker), seed);
}

}  // namespace stoker::test
