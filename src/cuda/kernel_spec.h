// How a tactic describes kernels of Stoker's own. The runtime compiles, loads and launches them.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "ir/program.h"
#include "ir/target.h"
#include "plan/device.h"

namespace stoker::cuda {

/// A TMA descriptor over a slot, encoded at launch. Axes are innermost first, as the driver takes them.
struct TensorMapSpec {
  int slot = 0;
  ir::Expr offset = 0;  ///< In elements, like the strides.
  std::vector<ir::Expr> extents;
  std::vector<ir::Expr> strides;  ///< Of every axis but the first.
  std::vector<ir::Expr> box;      ///< For im2col: channels, then pixels.
  std::vector<int> steps;         ///< Traversal strides; all 1 if empty.
  int swizzle_bytes = 128;        ///< 0, 32, 64 or 128.
  bool tf32 = false;              ///< f32 elements are rounded to TF32 as they load; the tensor cores would truncate.
  /// One entry for each spatial axis makes it an im2col map.
  std::vector<int> lower_corner, upper_corner;
};

/// One launch. The source defines
///
///     extern "C" __global__ void stoker_kernel(const __grid_constant__ Arguments arguments)
///
/// after `print_prelude`, and may include the files of cuda/kernels by their path under src. Where the target has early
/// launch every kernel gets it, so each must call `wait_for_inputs()` before it reads a slot that is not constant or
/// writes anything global.
struct KernelSpec {
  std::string source;
  std::array<ir::Expr, 3> grid{1, 1, 1};  ///< Nothing is launched if an extent is 0.
  int threads = 0;
  int shared_bytes = 0;  ///< Dynamic.
  std::array<int, 3> cluster{1, 1, 1};
  std::vector<TensorMapSpec> tensor_maps;
  size_t workspace_bytes = 0;  ///< The launches of one recipe share their workspace.
  bool hopper = false;         ///< Compile for sm_90a.
};

/// A tactic that is a sequence of launches. `launches` is called only if the tactic is tried.
struct Recipe {
  std::string name;
  std::function<std::vector<KernelSpec>()> launches;
};

using Recipes = std::vector<Recipe>;

/// What a family of tactics is asked. The Group and the Target outlive the recipes; the request does not.
struct Problem {
  const ir::Group& group;
  const ir::Target& target;
  const plan::TacticRequest& request;

  int64_t typical(const ir::Expr& size) const { return ir::evaluate(size, request.typical_symbols); }
};

}  // namespace stoker::cuda
