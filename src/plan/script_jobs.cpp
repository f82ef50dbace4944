#include "plan/script_jobs.h"

#include <algorithm>
#include <bit>

namespace stoker::plan {
namespace {

/// Data seldom reaches its bounds, so no memory is set aside for a larger tensor than this.
constexpr int64_t kMostReservedElements = int64_t{1} << 26;
constexpr int64_t kTypicalExtent = 64;

/// A symbol that may be negative is not an extent, but a step, a scale or the like.
int64_t guess_for(const ir::Expr& symbol) {
  if (is_real(symbol.type())) return std::bit_cast<int64_t>(1.0);
  const auto [low, high] = symbol.bounds();
  return std::clamp<int64_t>(low < 0 ? 1 : kTypicalExtent, low, high);
}

class JobMaker {
 public:
  JobMaker(const ir::Script& script, std::vector<ir::Program> programs, std::span<const int64_t> typical_symbols)
      : script_(script), symbols_(typical_symbols.begin(), typical_symbols.end()) {
    symbols_.resize(script.symbol_count);
    for (ir::Program& program : programs) jobs_.push_back({std::make_shared<const ir::Program>(std::move(program))});
  }

  std::vector<Job> run() && {
    describe(static_cast<int>(jobs_.size()) - 1, walk(script_.statements, true));
    return std::move(jobs_);
  }

 private:
  /// `sound`: the guesses have passed every guard so far.
  bool walk(const std::vector<ir::Statement>& statements, bool sound) {
    for (const auto& [kind] : statements) {
      if (const auto* guard = std::get_if<ir::Guard>(&kind)) {
        sound = sound && ir::evaluate(guard->condition, symbols_) != 0;
      } else if (const auto* assign = std::get_if<ir::Assign>(&kind)) {
        for (const ir::Assign::Size& size : assign->sizes) symbols_[size.symbol.id()] = guess_for(size.symbol);
      } else if (const auto* branch = std::get_if<ir::If>(&kind)) {
        const bool then_sound = walk(branch->then.statements, sound);
        sound = walk(branch->otherwise.statements, sound) && then_sound;
      } else if (const auto* repeat = std::get_if<ir::While>(&kind)) {
        sound = walk(repeat->body.statements, sound);
      } else {
        describe(std::get<ir::Compute>(kind).segment, sound);
      }
    }
    return sound;
  }

  void describe(int segment, bool sound) {
    Job& job = jobs_[segment];
    const std::vector<int>& ids = script_.segments[segment].symbols;
    for (const int id : ids) job.typical_symbols.push_back(symbols_[id]);
    const auto is_assigned = [&](const ir::Expr& symbol) { return ids[symbol.id()] >= script_.given_symbols; };
    job.bounded = std::ranges::none_of(job.program->buffers, [&](const ir::Buffer& buffer) {
      return buffer.count.bounds().high > kMostReservedElements &&
             std::ranges::any_of(find_all(buffer.count, ir::Op::symbol), is_assigned);
    });
    job.rehearsed = sound && job.bounded;
  }

  const ir::Script& script_;
  std::vector<int64_t> symbols_;
  std::vector<Job> jobs_;
};

}  // namespace

std::vector<Job> script_jobs(const ir::Script& script, std::vector<ir::Program> programs,
                             std::span<const int64_t> typical_symbols) {
  return JobMaker(script, std::move(programs), typical_symbols).run();
}

}  // namespace stoker::plan
