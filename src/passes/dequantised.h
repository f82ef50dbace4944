// Sees through the dequantisation of a product's operands, and through what other passes have made of it.
#pragma once

#include <map>
#include <optional>

#include "passes/rewriter.h"

namespace stoker::passes {

/// A tensor as (levels - zero) * scale.
struct Dequantised {
  ir::Value levels = 0;
  ir::Expr zero = 0;  ///< In terms of the tensor's indices, as the scale is.
  ir::Expr scale;
  ir::Bounds bounds;  ///< Of integer levels.
};

class DequantisedFinder {
 public:
  std::optional<Dequantised> find(Rewriter& rewriter, ir::Value value, int depth = 0);

 private:
  /// As Dequantised, for one element.
  struct Parts {
    ir::Expr level;
    DType dtype;
    ir::Bounds bounds;
    ir::Expr zero = 0;
    ir::Expr scale = ir::real(1);
  };

  std::optional<Dequantised> in_concat(Rewriter& rewriter, const ir::Node& concat, int depth);
  std::optional<Parts> split(Rewriter& rewriter, const ir::Expr& element, int depth);
  std::optional<Parts> split_padded(Rewriter& rewriter, const ir::Expr& choice, int depth);
  static std::optional<Parts> split_integer(Rewriter& rewriter, const ir::Expr& element);

  std::map<ir::Value, std::optional<Dequantised>> known_;
};

}  // namespace stoker::passes
