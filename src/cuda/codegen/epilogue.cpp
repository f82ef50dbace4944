#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "cuda/codegen/emitter.h"
#include "cuda/codegen/source.h"

namespace stoker::cuda {
namespace {

using ir::Expr;
using ir::Op;

/// One of the epilogue's functions: the stores, in terms of its parameters.
struct Function {
  Function(const ir::Group& group, int width) : emitter(group, width) {
    const Expr batch = emitter.variable(group.domain[0], "batch");
    row = emitter.variable(group.domain[1], "row");
    const Expr vector = emitter.variable(group.domain[2] / width, fmt::format("i32(u32(column) / {})", width));
    const ir::Index at{batch, row, vector * width + emitter.lane()};
    for (const ir::Store& store : group.stores)
      stores.push_back({store.slot, substitute(store.offset, at), substitute(store.value, at)});
  }

  Emitter emitter;
  Expr row;
  std::vector<ir::Store> stores;
};

/// The loads that are always made, at addresses that depend on no data.
std::vector<Expr> early_loads(std::span<const ir::Store> stores) {
  std::vector<Expr> loads;
  std::unordered_set<Expr> seen;
  const auto walk = [&](const auto& self, const Expr& expr) -> void {
    if (!expr.has(Op::load) || expr.op() == Op::reduce || !seen.insert(expr).second) return;
    if (expr.op() == Op::load && !expr.arg(0).has(Op::load) && !expr.has(Op::accumulator)) loads.push_back(expr);
    for (const Expr& arg : expr.args().first(expr.op() == Op::select ? 1 : expr.args().size())) self(self, arg);
  };
  for (const ir::Store& store : stores) walk(walk, store.value);
  return loads;
}

struct Prefetch {
  Prefetch(const ir::Group& group, int width, const char* parameter) : function(group, width), parameter(parameter) {}

  void add(const Expr& load, Emitter& consumer) {
    const std::string member = fmt::format("x{}", variables.size());
    members += fmt::format(" {} {};", function.emitter.fetched_type(load), member);
    variables.push_back(function.emitter.fetch(load));
    consumer.bind_fetched(load, fmt::format("{}.{}", parameter, member));
  }

  std::string body() {
    return fmt::format("{}  return {{{}}};\n", function.emitter.take_code(), fmt::join(variables, ", "));
  }

  Function function;
  const char* parameter;
  std::string members;
  std::vector<std::string> variables;
};

}  // namespace

int epilogue_width(const ir::Group& group, int most) {
  int width = most;
  while (!divisible(group.domain[2], width)) width /= 2;
  return width;
}

std::string print_epilogue(const ir::Group& group, int width) {
  Function store(group, width);
  Prefetch constants(group, width, "constants");
  Prefetch operands(group, width, "operands");
  for (const Expr& load : early_loads(store.stores))
    (group.slots[load.id()].constant && !load.uses(store.row) ? constants : operands).add(load, store.emitter);
  store.emitter.bind(ir::accumulator(), width > 1 ? "sums[lane]" : "sums[0]");
  store.emitter.store(store.stores);
  return fmt::format(
      R"(struct Epilogue {{
static constexpr int kWidth = {};
static constexpr bool kHasOperands = {};
struct Constants {{{} }};
struct Operands {{{} }};
static STOKER_DEVICE Constants load_constants(const Arguments& arguments, int batch, int column) {{
{}}}
static STOKER_DEVICE Operands load_operands(const Arguments& arguments, int batch, int row, int column) {{
{}}}
static STOKER_DEVICE void store(const Arguments& arguments, int batch, int row, int column, const Constants& constants,
                                const Operands& operands, const float (&sums)[kWidth]) {{
{}}}
}};

)",
      width, !operands.variables.empty(), constants.members, operands.members, constants.body(), operands.body(),
      store.emitter.take_code());
}

}  // namespace stoker::cuda
