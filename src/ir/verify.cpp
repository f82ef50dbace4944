#include <algorithm>

#include "base/error.h"
#include "ir/graph.h"
#include "ir/levels.h"

namespace stoker::ir {
namespace {

void verify_map(const Graph& graph, const Node& node, const Expr& body) {
  STOKER_CHECK(body.type() == arithmetic_type(node.dtype), "its body is {}", info(body.type()).label);
  STOKER_CHECK(!body.has_free_counter() && !body.has(Op::accumulator), "its body has an unbound variable");
  visit(body, [&](const Expr& part) {
    if (part.op() == Op::index)
      STOKER_CHECK(part.id() < node.rank() && part.extent() == node.shape[part.id()], "index {} does not span its axis",
                   part.id());
    if (part.op() != Op::load) return;
    STOKER_CHECK(std::ranges::count(node.operands, part.id()) == 1, "it loads a value that is not its operand");
    const Node& source = graph[part.id()];
    STOKER_CHECK(part.element() == source.dtype && part.args().size() == source.shape.size(), "{} does not fit {}{}",
                 to_string(part), info(source.dtype).name, to_string(source.shape));
  });
}

void verify_node(const Graph& graph, const Node& node) {
  for (const Expr& extent : node.shape)
    STOKER_CHECK(extent.type() == DType::i64 && extent.indices() == 0 && !extent.has(Op::load), "{} is not a size",
                 to_string(extent));
  if (const auto* map = node.as<Map>()) verify_map(graph, node, map->body);
  const bool multiplies = node.as<MatMul>() || node.as<Conv>() || node.as<Attention>();
  const bool of_levels = multiplies && node.dtype == DType::f32 && is_level_type(graph[node.operands.at(0)].dtype) &&
                         is_level_type(graph[node.operands.at(1)].dtype);
  const bool packed = node.as<MatMul>() && node.as<MatMul>()->packing;
  if ((multiplies && !of_levels && !packed) || node.as<Concat>())
    STOKER_CHECK(graph[node.operands.at(0)].dtype == node.dtype && graph[node.operands.at(1)].dtype == node.dtype,
                 "its operands differ in type");
}

}  // namespace

void verify(const Graph& graph) {
  std::vector<bool> defined(graph.size());
  for (const Value value : graph.order()) {
    const Node& node = graph[value];
    try {
      for (const Value operand : node.operands) STOKER_CHECK(defined[operand], "it depends on itself");
      verify_node(graph, node);
    } catch (const Error& error) {
      fail("internal error: the IR of '{}' is malformed: {}", node.origins.empty() ? "an input" : node.origins[0],
           error.what());
    }
    defined[value] = true;
  }
}

}  // namespace stoker::ir
