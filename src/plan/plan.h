#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ir/program.h"
#include "plan/arena.h"
#include "plan/device.h"

namespace stoker::plan {

/// The value of Arguments::backwards for a step.
inline bool runs_backwards(size_t step) { return step % 2 == 1; }

/// What one run works on.
struct Bindings {
  std::span<void* const> inputs;
  std::span<void* const> outputs;
  std::span<const int64_t> symbols;
  void* arena = nullptr;
  const ArenaLayout* layout = nullptr;  ///< Of the arena, for a plan that is not bounded.
  const Externs* externs = nullptr;
};

/// Where each buffer of a Program lies.
class BufferMap {
 public:
  /// `weights` has an entry for each buffer, and `layout` an offset.
  BufferMap(std::shared_ptr<const ir::Program> program, std::vector<Memory> weights, ArenaLayout layout);

  const ir::Program& program() const { return *program_; }
  const ArenaLayout& layout() const { return layout_; }
  /// An entry for each buffer: null for all but the weights that steps read.
  std::span<const Memory> weights() const { return weights_; }
  /// The part of the arena that the layout's entry stands for.
  void* in_arena(size_t entry, const Bindings& bindings) const;
  std::vector<void*> addresses(const ir::Group& group, const Bindings& bindings) const;

 private:
  void* address(int buffer, const Bindings& bindings) const;

  std::shared_ptr<const ir::Program> program_;
  std::vector<Memory> weights_;
  ArenaLayout layout_;
};

/// A Program that is ready to run. It is immutable, so any number of runs may share it, each with an arena of its own.
class Plan {
 public:
  struct Choice {
    std::string tactic;
    std::shared_ptr<const Kernel> kernel;  ///< Null on a device that is absent.
    double largest_size = 0;               ///< That it serves. The last choice serves all that are larger, too.
  };

  /// The tactics that run one Group, each for some of its sizes.
  struct Step {
    std::vector<int> sizing_symbols;
    std::vector<Choice> choices;  ///< By rising size.

    /// The product of the sizing symbols.
    double size_at(std::span<const int64_t> symbols) const;
    const Choice& at(std::span<const int64_t> symbols) const;
    size_t workspace_bytes() const;
  };

  /// `weights` has an entry for each of the program's buffers, and `steps` for each of its steps.
  Plan(const std::shared_ptr<const ir::Program>& program, std::vector<Memory> weights, std::vector<Step> steps,
       bool bounded = true);

  const ir::Program& program() const { return buffers_.program(); }
  std::span<const Step> steps() const { return steps_; }
  std::span<const Memory> weights() const { return buffers_.weights(); }
  /// Temporaries and workspaces, for every value of the symbols; 0 if it is not bounded.
  size_t arena_bytes() const { return buffers_.layout().bytes; }
  bool bounded() const { return bounded_; }
  ArenaLayout layout_at(std::span<const int64_t> symbols) const;

  void run(const Bindings& bindings, Stream stream) const;
  void run_step(size_t step, const Bindings& bindings, Stream stream) const;

 private:
  BufferMap buffers_;  ///< In its layout, the steps' workspaces follow the buffers.
  std::vector<Step> steps_;
  bool bounded_;
};

}  // namespace stoker::plan
