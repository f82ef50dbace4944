// What the host does between a device's steps. flow.h builds statements, and script.h puts the steps among them.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "ir/expr.h"

namespace stoker::ir {

using Value = int;

/// A condition on symbols that could not be proved. It is checked when shapes are set, or as soon after as it can be.
struct Guard {
  Expr condition;
  std::string message;
};

/// Gives symbols and Variables new values, all at once.
struct Assign {
  struct Size {
    Expr symbol;
    /// It may load from fixed positions, and then the host waits for the device. That is the only way in which data
    /// reaches a shape.
    Expr value;
  };
  struct Tensor {
    Value variable = 0;
    Value value = 0;
    std::optional<Expr> row;  ///< If given, the value becomes this row of the Variable, which keeps those before it.
  };

  std::vector<Size> sizes;
  std::vector<Tensor> tensors;
};

struct Statement;

struct Block {
  Value first = 0;  ///< Earlier nodes belong to the blocks around it.
  std::vector<Statement> statements;
};

struct If {
  Expr condition;
  Block then, otherwise;
};

struct While {
  Expr condition;
  Block body;
};

/// Runs one segment of a Script.
struct Compute {
  int segment = 0;
};

struct Statement {
  std::variant<Guard, Assign, If, While, Compute> kind;
};

/// The statements of a graph. Most graphs have none.
struct Flow {
  Block block;                           ///< The one being built.
  int given_symbols = 0;                 ///< These come from the inputs' shapes.
  int assigned_symbols = 0;              ///< These follow them.
  std::unordered_map<Expr, Expr> bound;  ///< Loads that the host has read, in this block or those around it.
};

}  // namespace stoker::ir
