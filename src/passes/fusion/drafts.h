// The buffers and Groups of a program in the making.
#pragma once

#include <optional>
#include <vector>

#include "passes/fusion/assembly.h"
#include "passes/fusion/layout.h"
#include "passes/fusion/substitution.h"

namespace stoker::passes {

/// Tensors are known by number: the graph's values first, then the copies that scheduling adds.
class Drafts {
 public:
  Drafts(int values, bool merges) : tensors_(values), merges_(merges) {}

  int add_tensor();
  /// Gives the tensor a buffer of its own.
  void allocate(int tensor, ir::Buffer buffer, const ir::Shape& shape, const AxisOrder& order, int pitch = 1);
  /// Makes the tensor the part of another that begins at `start` on `axis`.
  void place(int tensor, const ir::Shape& shape, int whole, int axis, const ir::Expr& start);

  bool has_home(int tensor) const { return tensors_[tensor].home.has_value(); }
  /// Where the tensor lies. Its slot is a buffer.
  const ir::View& home(int tensor) const;
  const ir::Buffer& buffer_of(int tensor) const { return program_.buffers[home(tensor).slot]; }
  /// Keeps the tensor's store, whether or not any formula loads it.
  void keep(int tensor) { tensors_[tensor].needed = true; }

  /// Fills the tensor: in the Group that makes what the formula reads, if it can be, or else in a new one.
  void compute(int tensor, const Formula& formula);
  /// Adds a Group that fills the tensor. At each position of its domain it stores `element` at `position`, if given.
  void add(int tensor, ir::Group group, const std::optional<ir::Index>& position = {}, const ir::Expr& element = {});
  /// Adds a Group whose call fills all these tensors.
  void add_call(const std::vector<int>& tensors, ir::Group group);
  /// Makes the tensor another name for one that a call has filled.
  void alias(int tensor, int filled) { tensors_[tensor] = tensors_[filled]; }
  /// Adds a Group that stores each update at an offset into the tensor's buffer.
  void overwrite(int tensor, const Formula& offsets, const Formula& updates);

  ir::Program finish();

 private:
  struct Tensor {
    std::optional<ir::View> home;
    std::optional<int> whole;
    int writer = -1;  ///< The last draft that writes it.
    bool needed = false;
    /// What its writer stores where, over the writer's domain; empty if nothing can be merged after it.
    ir::Expr element;
    ir::Index position;
  };

  struct Pending {
    Draft draft;
    std::vector<int> tensors;  ///< The one behind each store.
  };

  bool merge(int tensor, const Formula& formula);
  void store(int writer, int tensor, const ir::Index& position, const ir::Expr& element);
  void set_writer(int tensor, int writer);
  ir::Expr with_offsets(const ir::Expr& expr);

  std::vector<Tensor> tensors_;
  std::vector<Pending> pending_;
  ir::Program program_;
  bool merges_;
};

}  // namespace stoker::passes
