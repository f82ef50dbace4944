#include "engine/folding_limits.h"

#include "base/error.h"
#include "plan/work.h"

namespace stoker::engine {
namespace {

constexpr double kGibibyte = 1 << 30;
constexpr double kBytesForAnyModel = 4 * kGibibyte;
/// Weights of 2 bits may become FP32, and be copied twice on the way.
constexpr double kBytesPerWeightByte = 48;
constexpr double kTermsForAnyModel = 1e11;
/// Enough to add a low-rank update to every matrix.
constexpr double kTermsPerWeightByte = 1024;

}  // namespace

void check_folding(const ir::Program& program) {
  double weight_bytes = 0;
  for (const ir::Buffer& buffer : program.buffers) weight_bytes += static_cast<double>(buffer.data.size());
  const double most_bytes = kBytesForAnyModel + kBytesPerWeightByte * weight_bytes;
  const double most_terms = kTermsForAnyModel + kTermsPerWeightByte * weight_bytes;

  double bytes = 0;
  double terms = 0;
  std::vector<bool> counted(program.buffers.size());
  for (const ir::Group& group : program.setup) {
    for (const int written : group.written_slots()) {
      const ir::Slot& slot = group.slots[written];
      if (!counted[slot.buffer]) bytes += static_cast<double>(slot.count.bounds().high) * size_of(slot.dtype);
      counted[slot.buffer] = true;
    }
    terms += plan::work_of(group, {}).terms;
    const std::string_view node = group.origins.empty() ? "" : std::string_view(group.origins.back());
    STOKER_CHECK(bytes <= most_bytes,
                 "with node '{}', the constants that the model computes take {:.1f} GiB; the limit for it is {:.1f}",
                 node, bytes / kGibibyte, most_bytes / kGibibyte);
    STOKER_CHECK(terms <= most_terms,
                 "with node '{}', the model's constants take {:.1e} operations to compute; the limit for it is {:.1e}",
                 node, terms, most_terms);
  }
}

}  // namespace stoker::engine
