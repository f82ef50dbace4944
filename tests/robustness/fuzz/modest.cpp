#include "modest.h"

#include <algorithm>
#include <new>

#include "cpu/device.h"
#include "engine/context.h"
#include "plan/work.h"

namespace stoker::test {
namespace {

constexpr size_t kMostBytes = 8 << 20;
constexpr double kMostTerms = 1 << 17;

class ModestCpu : public plan::Device {
 public:
  const ir::Target& target() const override { return cpu_->target(); }
  std::string description() const override { return cpu_->description(); }

  plan::Tactics tactics(const ir::Group& group, const plan::TacticRequest& request) const override {
    std::vector<int64_t> largest;
    for (const auto& [id, bounds] : ir::symbols_of(group)) largest.resize(id + 1, bounds.high);
    const plan::Work work = plan::work_of(group, largest);
    STOKER_CHECK(work.terms <= kMostTerms && work.flops <= 16 * kMostTerms, "too much work for a fuzzer");
    return cpu_->tactics(group, request);
  }

  plan::Memory allocate(size_t bytes) override {
    STOKER_CHECK(bytes <= kMostBytes, "too much memory for a fuzzer");
    constexpr std::align_val_t kAlignment{plan::kMemoryAlignment};
    return {operator new(bytes, kAlignment), [](void* memory) { operator delete(memory, kAlignment); }};
  }
  void upload(void* to, const void* from, size_t bytes) override { cpu_->upload(to, from, bytes); }
  void download(void* to, const void* from, size_t bytes) override { cpu_->download(to, from, bytes); }
  void synchronize(plan::Stream /*stream*/) override {}
  void execute(const Work& work) override { cpu_->execute(work); }
  double time(const Work& work) override { return cpu_->time(work); }

 private:
  std::shared_ptr<plan::Device> cpu_ = cpu::open_device();
};

}  // namespace

engine::Placement modest_cpu() { return {.opened = std::make_shared<ModestCpu>()}; }

void load_and_run(const Bytes& file) {
  const std::shared_ptr<const engine::Engine> engine = engine::Engine::load(file, modest_cpu(), {});
  engine->steps(0);
  if (file.text().find("Loop") != std::string_view::npos) return;

  engine::Context context(engine);
  std::vector<plan::Memory> memory;
  const auto allocate = [&](size_t bytes) { return memory.emplace_back(engine->device().allocate(bytes)).get(); };
  for (int position = 0; const engine::Port& port : engine->ports()) {
    if (port.is_input) {
      const Extents shape = engine->shape_range(0, position).max;
      const size_t bytes = element_count(shape) * size_of(port.dtype);
      auto* data = static_cast<uint8_t*>(allocate(bytes));
      // As indices, these lie far outside any tensor.
      const int mask = port.dtype == DType::boolean ? 1 : 0xFF;
      std::generate_n(data, bytes, [mask, next = file.size()]() mutable { return (next += 37) & mask; });
      context.set_input_shape(position, shape);
      context.set_address(position, data);
    } else {
      context.set_allocator(position, [&](const Extents&, size_t bytes) { return allocate(bytes); });
    }
    ++position;
  }
  context.enqueue(nullptr);
}

}  // namespace stoker::test
