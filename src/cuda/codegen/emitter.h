// Prints expressions as straight-line CUDA, a vector at a time.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/program.h"

namespace stoker::cuda {

/// Whether a reduce has few enough terms, and small enough ones, to be unrolled.
bool is_short(const ir::Expr& reduction);
constexpr int64_t kMostUnrolledTerms = 49;

/// Roughly the statements that the expression takes, with its short reduces unrolled.
int64_t code_size(const ir::Expr& expr);

/// A thread works on `width` lanes at once. An expression that uses the `lane()` index becomes an array, and any other
/// a scalar; equal expressions are printed once. Loads under a select are predicated rather than branched around, so
/// that all of a thread's loads can be in flight together.
class Emitter {
 public:
  Emitter(const ir::Group& group, int width);

  const ir::Expr& lane() const { return lane_; }
  /// A new index from 0 to `extent` - 1, which the code knows as `text`.
  ir::Expr variable(const ir::Expr& extent, const std::string& text);
  /// From now on, the expression is `text`. Where it differs by lane, `text` says `lane`.
  void bind(const ir::Expr& expr, const std::string& text);

  /// Prints what the expression needs, and returns its text. Its loads happen only where `guard` holds.
  std::string value(const ir::Expr& expr, const ir::Expr& guard = ir::truth(true));

  /// Prints the load and returns the variable that holds it, whose type is `fetched_type`.
  std::string fetch(const ir::Expr& load, const ir::Expr& guard = ir::truth(true));
  std::string fetched_type(const ir::Expr& load) const;
  void bind_fetched(const ir::Expr& load, const std::string& variable);

  /// Computes short reduces of one length term by term, side by side, so that they share loads while those are fresh.
  void reduce_together(std::span<const ir::Expr> reductions, const ir::Expr& guard = ir::truth(true));

  /// Declares an array of partial results, one for each lane or just one, and returns its name.
  std::string begin_fold(const ir::Expr& reduction, bool by_lane);
  void fold(const ir::Expr& reduction, const std::string& partial, bool by_lane, const ir::Expr& term,
            const ir::Expr& guard = ir::truth(true));

  /// Calls `body` for 0 to `count` - 1: once for each if `unrolled`, or else once, inside a loop.
  void repeat(const ir::Expr& count, bool unrolled, const std::function<void(const ir::Expr&)>& body);

  void store(std::span<const ir::Store> stores, const ir::Expr& guard = ir::truth(true));

  void line(const std::string& text);
  std::string take_code() { return std::move(code_); }

 private:
  using Scope = std::unordered_map<Hash, std::string>;

  /// Printing an expression once for each path of selects to it could take exponential space. Past a budget, guards are
  /// dropped, and each load checks its own address instead.
  bool confines() const { return reprints_ > kMostReprints; }
  static constexpr int kMostReprints = 100;

  bool by_lane(const ir::Expr& expr) const;
  std::optional<std::string> find(const Hash& key) const;
  std::optional<std::string> known(const ir::Expr& expr, const ir::Expr& guard) const;
  std::string remember(const ir::Expr& expr, const ir::Expr& guard, std::string text);
  std::string define(const ir::Expr& expr, const ir::Expr& guard, const std::string& text);
  std::string operation(const ir::Expr& expr, const ir::Expr& guard);
  std::string long_reduce(const ir::Expr& reduction, const ir::Expr& guard);
  std::string condition_of(const ir::Expr& guard);
  std::string prefix_of(const ir::Expr& guard);
  /// Where the lanes' elements begin, if they are adjacent and aligned.
  std::optional<ir::Expr> vector_offset(const ir::Expr& offset, DType element) const;
  std::string fresh_name() { return "v" + std::to_string(names_++); }
  std::string for_lanes(bool by_lane) const;

  int width_;
  std::span<const ir::Slot> slots_;
  bool activations_are_rough_;
  ir::Expr lane_;
  int variables_ = 0;
  int names_ = 0;
  std::unordered_set<ir::Expr> printed_;
  int reprints_ = 0;
  std::vector<Scope> scopes_{1};
  std::string code_;
};

}  // namespace stoker::cuda
