#pragma once

#include <map>
#include <optional>
#include <vector>

#include "engine/engine_state.h"

namespace stoker::engine {

/// The shapes that a context's inputs have been given under one profile, and what follows from them.
class InputShapes {
 public:
  /// Inputs that the profile fixes start out set.
  InputShapes(const Engine::State& engine, int profile);

  /// Goes over to the plans that a refit has made.
  void follow(const Engine::State& engine);

  int profile() const { return profile_index_; }

  /// Checks all that this input decides alone, and returns whether the shape changed. Inputs are set one by one, so
  /// whether they agree is checked only when a result is asked for.
  bool set(int port, const Extents& shape);
  bool is_set(int port) const { return shapes_[port].has_value(); }
  /// Reads the elements of a shape input, and returns whether they changed. Null leaves them unknown.
  bool set_values(int port, const void* elements);
  bool all_set() const;
  /// -1 where an extent depends on data, or on an input whose shape is not set.
  Extents shape(int port) const;
  /// Whatever the data, and the shapes that are not set. Nothing if there is no bound.
  std::optional<int64_t> most_elements(int port) const;
  /// The value of every symbol. Throws unless all shapes are set, and agree.
  const std::vector<int64_t>& symbols() const;

 private:
  using Shapes = std::vector<std::optional<Extents>>;
  using Values = std::map<int, Extents>;

  /// The values that these shapes and shape inputs give the symbols. Throws if they disagree or break a guard.
  std::vector<int64_t> solve(const Shapes& shapes, const Values& values) const;
  /// Those of what has been set so far.
  std::vector<int64_t> known_symbols() const;

  const Engine::State* engine_;
  const Blueprint::Profile* profile_;
  int profile_index_;
  Shapes shapes_;
  Values values_;                                        ///< Of the shape inputs that are set.
  mutable std::optional<std::vector<int64_t>> symbols_;  ///< Kept, as addresses change more often than shapes.
};

}  // namespace stoker::engine
