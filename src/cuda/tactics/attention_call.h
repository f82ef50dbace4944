// What the attention kernels and all their tilings share: the host's side of kernels/attention/operands.cuh.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cuda/tactics/instantiation.h"

namespace stoker::cuda {

class AttentionCall {
 public:
  /// Nothing unless the Group is a FusedAttention that the kernels can run.
  static std::optional<AttentionCall> of(const Problem& problem);

  const ir::Group& group;
  ir::FusedAttention call;  ///< The Group's, or one with the same result that suits the kernels better.

  const ir::Expr& queries() const { return call.q.shape[2]; }
  const ir::Expr& keys() const { return call.k.shape[2]; }
  int depth() const { return static_cast<int>(*call.q.shape[3].integer()); }
  int value_depth() const { return static_cast<int>(*call.v.shape[3].integer()); }
  DType dtype() const { return group.slots[call.q.slot].dtype; }
  bool needs_full_precision() const { return dtype() == DType::f32 && !call.tf32; }

  ir::Expr tasks(int task_queries) const;
  /// Whether the last `part` of a task's queries never has one to work on.
  bool leaves_idle(int task_queries, int part) const {
    return task_queries > part && task_queries - part >= queries().bounds().high;
  }
  /// The cycles of all tasks, given those of a number of `blocks` that each step through as many `keys`.
  double cycles(const Problem& problem, int task_queries, int step_keys,
                const std::function<double(int64_t blocks, int64_t keys)>& of_equal_tasks) const;
  /// The depths of ring that are worth a try.
  std::vector<int> ring_stages(int step_keys) const;
  /// That the mask takes in each thread.
  int mask_registers(int row_blocks, int key_blocks) const;
  /// What the mask and the steps that take a maximum cost, for each 16 x 16 scores of a step.
  double extra_softmax_cycles(int64_t key_count, int step_keys) const;

  /// The part of Config that both kernels have.
  ConfigStruct config(int key_blocks, int stages) const;
  /// The initialiser of AttentionOperands.
  std::string print_operands() const;

 private:
  AttentionCall(const ir::Group& group, ir::FusedAttention call) : group(group), call(std::move(call)) {}

  bool has_raw_scores() const;
  bool mask_is_per_query() const;
  bool mask_has_pairs() const;
};

Ranking portable_attention_recipes(const AttentionCall& attention, const Problem& problem);
Ranking hopper_attention_recipes(const AttentionCall& attention, const Problem& problem);

}  // namespace stoker::cuda
