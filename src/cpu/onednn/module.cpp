#include "cpu/onednn/module.h"

#include <dnnl.hpp>
#include <omp.h>

#include <algorithm>
#include <map>
#include <mutex>

namespace stoker::cpu::onednn {
namespace {

using dnnl::memory;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

/// In oneDNN's order of axes: the last one is moved to `position`.
memory::desc describe(Layout layout, size_t position) {
  for (Sizes* sizes : {&layout.shape, &layout.strides})
    std::rotate(sizes->begin() + static_cast<int>(position), sizes->end() - 1, sizes->end());
  return {layout.shape, memory::data_type::f32, layout.strides};
}

/// A convolution of one group has no axis for groups.
Layout filters_of(Layout layout) {
  if (layout.shape.front() != 1) return layout;
  return {{layout.shape.begin() + 1, layout.shape.end()}, {layout.strides.begin() + 1, layout.strides.end()}};
}

/// oneDNN 3 dropped the descriptor that a primitive descriptor was made from.
template <class Operation, class... Arguments>
dnnl::primitive_desc plan(const Arguments&... arguments) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);  // the library's own is bound to one thread
#if DNNL_VERSION_MAJOR >= 3
  return typename Operation::primitive_desc(engine(), arguments..., attributes);
#else
  return typename Operation::primitive_desc(typename Operation::desc(arguments...), attributes, engine());
#endif
}

struct Primitive {
  Problem problem;
  int threads = omp_get_max_threads();  ///< Its scratchpad is sized for these, and callers may change their number.
  memory::desc a, b, result;
  dnnl::primitive_desc description;
  dnnl::primitive primitive;

  explicit Primitive(const Problem& given) : problem(given) {
    const auto in_any_layout = [](const Layout& layout, size_t position) {
      Sizes shape = layout.shape;
      std::rotate(shape.begin() + static_cast<int>(position), shape.end() - 1, shape.end());
      return memory::desc(shape, memory::data_type::f32, memory::format_tag::any);
    };
    if (problem.strides.empty()) {
      a = describe(problem.a, 2);
      b = describe(problem.b, 1);
      result = describe(problem.result, 2);
      // Packing `b` would gain little time, and double the memory that weights take.
      description = plan<dnnl::matmul>(a, b, result);
    } else {
      const Layout filters = filters_of(problem.b);
      const size_t channel_axis = filters.shape.size() - problem.strides.size() - 1;
      a = describe(problem.a, 1);
      b = describe(filters, channel_axis);
      result = describe(problem.result, 1);
      Sizes gaps = problem.dilations;
      for (int64_t& gap : gaps) --gap;
      description = plan<dnnl::convolution_forward>(
          dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct, a,
          in_any_layout(filters, channel_axis), result, problem.strides, gaps, problem.before, problem.after);
    }
    primitive = dnnl::primitive(description);
  }
};

class OneDnnMultiplier final : public Multiplier {
 public:
  void prepare(const Problem& problem) override { primitive_for(problem); }

  void run(const Problem& problem, const float* a, const float* b, const void* b_identity, float* result) override {
    const std::shared_ptr<const Primitive> chosen = primitive_for(problem);
    dnnl::stream stream(engine());
    const memory weights = packed({chosen->b, engine(), const_cast<float*>(b)}, chosen->description.weights_desc(0),
                                  problem.constant_b ? b_identity : nullptr, stream);
    thread_local std::vector<std::byte> scratch;
    const memory::desc scratch_layout = chosen->description.scratchpad_desc();
    scratch.resize(std::max(scratch.size(), scratch_layout.get_size()));
    chosen->primitive.execute(stream, {{DNNL_ARG_SRC, {chosen->a, engine(), const_cast<float*>(a)}},
                                       {DNNL_ARG_WEIGHTS, weights},
                                       {DNNL_ARG_DST, {chosen->result, engine(), result}},
                                       {DNNL_ARG_SCRATCHPAD, {scratch_layout, engine(), scratch.data()}}});
    stream.wait();
  }

 private:
  /// Keeps the latest. oneDNN has a cache of its own for the code of earlier ones.
  std::shared_ptr<const Primitive> primitive_for(const Problem& problem) {
    const std::lock_guard lock(mutex_);
    if (!latest_ || latest_->problem != problem || latest_->threads != omp_get_max_threads())
      latest_ = std::make_shared<const Primitive>(problem);
    return latest_;
  }

  memory packed(memory plain, const memory::desc& layout, const void* identity, dnnl::stream& stream) {
    if (plain.get_desc() == layout) return plain;
    const auto pack = [&] {
      memory copy(layout, engine());
      dnnl::reorder(plain, copy).execute(stream, plain, copy);
      stream.wait();
      return copy;
    };
    if (identity == nullptr) return pack();
    const std::lock_guard lock(mutex_);
    memory& kept = packed_[identity];
    if (!kept || kept.get_desc() != layout) kept = pack();
    return kept;
  }

  std::mutex mutex_;
  std::shared_ptr<const Primitive> latest_;
  std::map<const void*, memory> packed_;
};

}  // namespace

extern "C" __attribute__((visibility("default"))) Multiplier* stoker_new_multiplier() { return new OneDnnMultiplier; }

}  // namespace stoker::cpu::onednn
