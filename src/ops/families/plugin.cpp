// A call to a plugin.
#include "ops/table.h"
#include "plugin/applicant.h"

namespace stoker::ops {
namespace {

/// The call's results, at their largest.
std::vector<Tensor> call(Node& node, std::shared_ptr<const ir::ExternFunction> function, const plugin::Terms& terms,
                         const plugin::Given& given) {
  ir::Node source{.dtype = DType::u8};
  for (int position = 0; const DType dtype : terms.inputs)
    source.operands.push_back(node.input(position++).cast_to(dtype).value());
  ir::Extern operation{std::move(function)};
  for (size_t position = 0; const Shape& shape : largest_shapes_of(terms.shapes, given)) {
    for (const Expr& extent : shape) node.require(less_equal(0, extent), "an output has a negative extent");
    operation.results.push_back({terms.outputs.at(position++), shape});
  }
  source.operation = operation;
  const ir::Value whole = node.graph().add(std::move(source));
  std::vector<Tensor> results;
  for (int position = 0; const auto& [dtype, shape] : operation.results)
    results.push_back(node.wrap(node.graph().add({dtype, shape, ir::Result{position++}, {whole}})));
  return results;
}

Items plugin_call(Node& node) {
  const network::Node& source = node.source();
  for (const auto& [name, value] : source.attributes) node.disregard(name);
  const int64_t operands = node.input_count() - node.integer("shape_inputs", 0);
  STOKER_CHECK(operands > 0, "a plugin needs at least one input");
  std::vector<DType> types;
  plugin::Given given;
  for (int position = 0; position < node.input_count(); ++position) {
    const Tensor x = node.input(position);
    if (position < operands) types.push_back(x.dtype());
    given.push_back(position < operands ? x.shape() : node.required_list("a shape input", position));
  }

  // Before the build, only types and shapes are wanted.
  const plugin::Record record = source.applicant ? plugin::Record{.number = node.graph().size(),
                                                                  .terms = source.applicant->negotiate(types, given)}
                                                 : plugin::record_in(source.attributes);
  STOKER_CHECK(record.terms.inputs.size() == operands, "it has {} inputs, and its plugin takes {}", operands,
               record.terms.inputs.size());
  std::vector<Tensor> results = call(node, plugin::function_of(record, source.name), record.terms, given);

  const std::vector<Shape> shapes = shapes_of(record.terms.shapes, given, [&](int output, const Expr& upper) {
    STOKER_CHECK(output < results.size() && is_integer(results[output].dtype()) && results[output].count().is(1),
                 "output {} holds a size, so it must be an integer scalar", output);
    return node.extent(results[output].item(), upper, "the size that the plugin gives");
  });
  for (size_t k = 0; k < results.size(); ++k) {
    const Tensor room = results[k];
    if (shapes[k] == room.shape()) continue;
    results[k] = node.map(room.dtype(), shapes[k],
                          [&](const Index& i) { return room(unflatten(flatten(i, shapes[k]), room.shape())); });
  }
  return results;
}

}  // namespace

Family plugin_operators() { return {{plugin::kOperator, plugin_call, "stoker"}}; }

}  // namespace stoker::ops
