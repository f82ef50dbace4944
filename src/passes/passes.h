// The passes, each in the file of its name. pipeline.cpp puts them in order.
#pragma once

#include "ir/graph.h"
#include "passes/pipeline.h"

namespace stoker::passes {

/// Adding a mask of this or less to a score leaves nothing of the score.
constexpr double kAbsorbing = -1e30;

/// Moves each quantiser up to the kernel that makes its input.
void hoist_quantisers(ir::Graph& graph, const Options& options);
/// Finds softmax(q k' * scale + mask) v, however it is spelled.
void recognise_attention(ir::Graph& graph, const Options& options);
/// Finds the causal part of attention's mask, and heads that share their keys and values.
void simplify_attention(ir::Graph& graph, const Options& options);
/// Finds layer and RMS norms that are spelled in primitives.
void recognise_norms(ir::Graph& graph, const Options& options);
/// Folds a constant scale and shift of each column, such as a bias or a batch norm, into the product before it.
void fold_affine(ir::Graph& graph, const Options& options);
/// Makes one convolution of the sum of two over the same input.
void merge_summed_convs(ir::Graph& graph, const Options& options);
/// Composes linear layers, and moves them ahead of upsampling.
void shrink_products(ir::Graph& graph, const Options& options);
/// Moves a gather of a few rows ahead of the row-wise layers that only it reads.
void hoist_gathers(ir::Graph& graph, const Options& options);
/// Applies a gate on each image's channels, as in squeeze-and-excite, to the weights of the 1x1 convolution after it.
void scale_weights(ir::Graph& graph, const Options& options);
/// Makes one product of several that read the same input.
void merge_siblings(ir::Graph& graph, const Options& options);
/// Rejoins adjacent slices among the parts of a concatenation.
void rejoin_slices(ir::Graph& graph, const Options& options);
/// Turns a convolution over few channels into one over many, which tensor cores can be fed with.
void widen_stems(ir::Graph& graph, const Options& options);
/// Joins the narrow groups of a grouped convolution.
void widen_groups(ir::Graph& graph, const Options& options);
/// Replaces attention by its body where the target has no kernel for it.
void expand_attention(ir::Graph& graph, const Options& options);
/// Decides what products read, and what is stored, in the narrow type.
void assign_precision(ir::Graph& graph, const Options& options);
/// Runs products of dequantised operands on their 8-bit levels.
void multiply_levels(ir::Graph& graph, const Options& options);
/// Keeps quantised weights packed where they meet 16-bit activations.
void pack_weights(ir::Graph& graph, const Options& options);
/// Replaces by its body each Call that generated kernels run best.
void expand_calls(ir::Graph& graph, const Options& options);
/// Takes a long reduce to a few values in two steps, so that threads can share it.
void stage_reductions(ir::Graph& graph, const Options& options);

/// Finds x * (1 + erf(x / sqrt 2)) / 2, in any order of factors. It runs on fused expressions.
ir::Expr recognise_gelu(const ir::Expr& expr);

}  // namespace stoker::passes
