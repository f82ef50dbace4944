#include "engine/narrow_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <optional>
#include <unordered_map>

#include "base/os.h"
#include "ir/elements.h"
#include "network/weights.h"

namespace stoker::engine {
namespace {

using ir::Expr;
using ir::Op;

/// Smaller weights save nothing, and passes may read their elements.
constexpr size_t kLeastBytes = 8192;

/// What is done to a weight before it is rounded, from the least to the most.
enum class Path { unused, moved, scaled, normalised, other };

struct Fate {
  Path path = Path::unused;
  std::optional<DType> rounded_to;

  void add(const Fate& more) {
    const bool agree = !rounded_to || !more.rounded_to || rounded_to == more.rounded_to;
    path = agree ? std::max(path, more.path) : Path::other;
    if (more.rounded_to) rounded_to = more.rounded_to;
  }
};

Path path_through(const Expr& part, int slot, const std::unordered_map<Expr, Path>& known) {
  Path worst = Path::unused;
  for (const Expr& arg : part.args()) worst = std::max(worst, known.at(arg));
  if (part.op() == Op::load) return worst != Path::unused ? Path::other : part.id() == slot ? Path::moved : worst;
  if (worst == Path::unused) return worst;
  const auto uses = [&](int arg) { return known.at(part.arg(arg)) != Path::unused; };
  switch (part.op()) {
    case Op::select:
      return uses(0) ? Path::other : worst;
    case Op::cast:
      return part.element() == DType::f32 ? worst : Path::other;
    case Op::neg:
      return worst;
    case Op::mul:
      return std::max(worst, uses(0) && uses(1) ? Path::normalised : Path::scaled);
    case Op::div:
      return std::max(worst, uses(1) ? Path::normalised : Path::scaled);
    case Op::reduce:
      return part.combiner() == Op::add ? std::max(worst, Path::normalised) : Path::other;
    case Op::add:
    case Op::sub:
    case Op::sqrt:
      return std::max(worst, Path::normalised);
    default:
      return Path::other;
  }
}

Path path_to(const Expr& value, int slot) {
  std::unordered_map<Expr, Path> known;
  visit(value, [&](const Expr& part) { known.emplace(part, path_through(part, slot, known)); });
  return known.at(value);
}

/// Whether rows of the slot are looked up by data, and are divided by their own deviation: an embedding and its norm.
bool is_embedding(const Expr& value, int slot) {
  const auto is_looked_up = [&](const Expr& load) { return load.id() != slot || load.arg(0).has(Op::load); };
  const auto is_deviation = [&](const Expr& root) {
    return root.has(Op::reduce) && path_to(root, slot) != Path::unused;
  };
  return std::ranges::all_of(find_all(value, Op::load), is_looked_up) &&
         std::ranges::any_of(find_all(value, Op::sqrt), is_deviation);
}

/// Follows each buffer of a program to where it is rounded.
class Fates {
 public:
  explicit Fates(const ir::Program& program) : fates_(program.buffers.size()) {
    for (const ir::Group& step : program.steps) read_by(step, /*is_step=*/true);
    for (auto group = program.setup.rbegin(); group != program.setup.rend(); ++group) read_by(*group, false);
  }

  const Fate& of(size_t buffer) const { return fates_[buffer]; }

 private:
  void read_by(const ir::Group& group, bool is_step) {
    const std::vector<int> written = group.written_slots();
    for (int slot = 0; slot < std::ssize(group.slots); ++slot) {
      const ir::Slot& read = group.slots[slot];
      if (read.dtype != DType::f32 || (is_step && !read.constant) || std::ranges::count(written, slot) != 0) continue;
      if (!group.plain()) fates_[read.buffer].add({Path::other});
      for (const ir::Store& store : group.stores)
        if (fates_[read.buffer].path != Path::other) fates_[read.buffer].add(fate_in(group, store, slot, is_step));
    }
  }

  Fate fate_in(const ir::Group& group, const ir::Store& store, int slot, bool is_step) const {
    if (path_to(store.offset, slot) != Path::unused) return {Path::other};
    const Path path = path_to(store.value, slot);
    if (path == Path::unused) return {};
    if (is_step ? !is_embedding(store.value, slot) : path == Path::normalised) return {Path::other};
    const ir::Slot& target = group.slots[store.slot];
    if (target.dtype == DType::f16 || target.dtype == DType::bf16) return {path, target.dtype};
    if (is_step || target.dtype != DType::f32) return {Path::other};
    return {std::max(path, fates_[target.buffer].path), fates_[target.buffer].rounded_to};
  }

  std::vector<Fate> fates_;
};

/// What a row or a column of a weight holds.
struct Line {
  float largest = 0;
  float sum = 0;
  float squares = 0;

  void add(float element) {
    largest = std::max(largest, std::abs(element));
    sum += element;
    squares += element * element;
  }
  /// Scaling would magnify what FP16 loses of a line that is subnormal, or nearly.
  bool is_tiny() const { return largest != 0 && largest < 0x1p-12F; }
  /// A norm takes the mean away, and would leave little but the rounding.
  bool is_mostly_mean(int64_t length) const { return 2 * sum * sum > squares * static_cast<float>(length); }
};

/// Whether rounding before the path is as accurate as rounding after it. Scales may run along the first or last axis.
bool survives(const HostTensor& weights, Path path, DType dtype) {
  if (path == Path::moved) return true;
  const int64_t length = weights.count() / weights.shape.front();
  std::vector<Line> rows(weights.shape.front());
  std::vector<Line> columns(weights.shape.back());
  const std::byte* next = weights.data.data();
  for (Line& row : rows) {
    for (int64_t position = 0, column = 0; position < length; ++position, next += sizeof(float)) {
      float element = 0;
      std::memcpy(&element, next, sizeof element);
      row.add(element);
      columns[column].add(element);
      column = column + 1 == std::ssize(columns) ? 0 : column + 1;
    }
  }
  const auto is_lost = [&](const Line& line) {
    return dtype == DType::f16 && (line.is_tiny() || line.largest > 65504);
  };
  const auto is_offset = [&](const Line& row) { return path == Path::normalised && row.is_mostly_mean(length); };
  return std::ranges::none_of(rows, is_lost) && std::ranges::none_of(columns, is_lost) &&
         std::ranges::none_of(rows, is_offset);
}

template <auto kRound>
Bytes rounded(const HostTensor& weights) {
  const auto count = static_cast<size_t>(weights.count());
  const std::shared_ptr<std::byte> pages = os::allocate_pages(count * sizeof(uint16_t));
  auto* to = reinterpret_cast<uint16_t*>(pages.get());
  const std::byte* from = weights.data.data();
#pragma omp simd
  for (size_t position = 0; position < count; ++position) {
    float element = 0;
    std::memcpy(&element, from + position * sizeof element, sizeof element);
    to[position] = kRound(element).bits;
  }
  return {pages, {pages.get(), count * sizeof(uint16_t)}};
}

}  // namespace

bool narrow_weights(network::Network& network, std::span<const plan::Job> jobs, bool refittable,
                    const std::function<bool(const network::Tensor&)>& eligible) {
  std::map<const std::byte*, Fate> fates;
  for (const plan::Job& job : jobs) {
    const Fates found(*job.program);
    for (size_t id = 0; id < job.program->buffers.size(); ++id)
      if (const Bytes& data = job.program->buffers[id].data; data.size() >= kLeastBytes)
        fates[data.data()].add(found.of(id));
  }

  std::vector<std::pair<network::Tensor*, Fate>> candidates;
  for (network::Tensor& tensor : network.tensors) {
    if (!tensor.weights || tensor.weights->dtype != DType::f32 || tensor.dtype.value_or(DType::f32) != DType::f32)
      continue;
    const Fate fate = fates[tensor.weights->data.data()];
    if (fate.rounded_to && fate.path != Path::other && tensor.weights->data.size() >= kLeastBytes && eligible(tensor))
      candidates.emplace_back(&tensor, fate);
  }
  os::parallel_for(std::ssize(candidates), [&](int64_t k) {
    const auto& [tensor, fate] = candidates[k];
    HostTensor& weights = *tensor->weights;
    // A factor that is 1 now, and so has vanished, may be anything after a refit.
    const Path path = refittable ? std::max(fate.path, Path::scaled) : fate.path;
    if (!survives(weights, path, *fate.rounded_to)) return;
    weights.data = fate.rounded_to == DType::f16 ? rounded<scalar::to_f16>(weights) : rounded<scalar::to_bf16>(weights);
    tensor->dtype = std::exchange(weights.dtype, *fate.rounded_to);
  });
  return std::ranges::any_of(candidates, [](const auto& entry) { return network::is_stored_narrow(*entry.first); });
}

}  // namespace stoker::engine
