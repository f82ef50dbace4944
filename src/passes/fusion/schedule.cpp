// The second half of fusion: each root gets a layout and a Group.
#include "passes/fusion/schedule.h"

#include <algorithm>
#include <bit>

#include "ir/levels.h"
#include "passes/fusion/attention_result.h"
#include "passes/fusion/drafts.h"
#include "passes/fusion/share_kernels.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Buffer;
using ir::Expr;
using ir::Op;
using ir::Shape;
using ir::Value;
using ir::View;

class Scheduler {
 public:
  Scheduler(const ir::Graph& graph, const Options& options)
      : graph_(graph),
        options_(options),
        constants_(graph),
        fusion_(substitute_maps(graph, options)),
        attention_quantisers_(find_attention_quantisers(graph, fusion_)),
        drafts_(graph.size(), options.optimise) {}

  ir::Program run() {
    for (const Value value : fusion_.order) schedule_root(value);
    for (int position = 0; Formula & output : fusion_.outputs) {
      const ir::Node& node = graph_[graph_.outputs[position]];
      const int tensor = drafts_.add_tensor();
      drafts_.allocate(tensor, {Buffer::Kind::output, node.dtype, {}, position++}, node.shape,
                       row_major(node.shape.size()));
      drafts_.keep(tensor);
      output.origins = ir::joined(output.origins, node.origins);
      drafts_.compute(tensor, output);
    }
    ir::Program program = drafts_.finish();
    for (ir::Group& step : program.steps)
      step.rough_levels =
          options_.narrow_type != DType::f32 && std::ranges::any_of(step.stores, [](const ir::Store& store) {
            return as_quantised(store.value).has_value();
          });
    if (options_.optimise) share_kernels(program);
    for (const Value input : graph_.inputs) program.inputs.push_back({graph_[input].dtype, graph_[input].shape});
    for (const Value output : graph_.outputs) program.outputs.push_back({graph_[output].dtype, graph_[output].shape});
    program.guards = graph_.guards;
    return program;
  }

 private:
  void schedule_root(Value value) {
    const ir::Node& node = graph_[value];
    const AxisOrder in_order = row_major(node.shape.size());
    if (const auto* input = node.as<ir::Input>()) {
      drafts_.allocate(value, {Buffer::Kind::input, node.dtype, {}, input->position}, node.shape, in_order);
    } else if (const auto* constant = node.as<ir::Constant>()) {
      drafts_.allocate(value, {Buffer::Kind::constant, node.dtype, {}, 0, constant->tensor.data, constant->key},
                       node.shape, in_order);
    } else if (node.as<ir::Map>()) {
      schedule_map(value);
    } else if (is_product(node)) {
      schedule_product(value);
    } else if (node.as<ir::Attention>()) {
      schedule_attention(value);
    } else if (node.as<ir::Concat>()) {
      schedule_concat(value);
    } else if (node.as<ir::Sort>()) {
      schedule_sort(value);
    } else if (node.as<ir::Suppress>()) {
      schedule_suppression(value);
    } else if (node.as<ir::Extern>()) {
      schedule_extern(value);
    } else if (const auto* result = node.as<ir::Result>()) {
      drafts_.alias(value, first_results_.at(node.operands[0]) + result->position);
    } else {
      schedule_scatter(value);
    }
  }

  void schedule_map(Value value) {
    if (drafts_.has_home(value)) return;  // attention has written it
    const Root& root = fusion_.roots[value];
    Formula formula = root.formulas[0];
    if (graph_[value].stored) {
      drafts_.allocate(value, buffer_for(value), formula.shape, row_major(formula.shape.size()));
    } else {
      // What is the same all along an axis is stored once.
      if (!root.part && !root.wanted_by && formula.row_axes == 0)
        for (size_t axis = 0; axis < formula.shape.size(); ++axis)
          if ((formula.element.indices() >> axis & 1) == 0) formula.shape[axis] = 1;
      house(value, formula.shape, natural_order(formula));
    }
    drafts_.compute(value, formula);
  }

  void schedule_product(Value value) {
    const ir::Node& node = graph_[value];
    const ProductDomain domain = domain_of(graph_, node);
    const std::vector<View> views = operand_views(value);
    const bool tf32 = options_.tf32 && fusion_.roots[value].operands[0].dtype == DType::f32;
    AxisOrder order = row_major(node.shape.size());
    std::rotate(order.begin() + column_axis(node), order.begin() + column_axis(node) + 1, order.end());
    house(value, node.shape, order, column_axis(node));

    Expr element = ir::accumulator(ir::arithmetic_type(node.dtype));
    if (node.operands.size() > 2)
      element = element +
                substitute(fusion_.roots[value].formulas.back().element, ir::Index{domain.position[column_axis(node)]});
    ir::Product call{views[0], views[1], domain.window, tf32};
    if (const auto* matmul = node.as<ir::MatMul>(); matmul && matmul->packing) {
      call.packing = matmul->packing;
      call.keys = views[2];
    }
    drafts_.add(value, {.domain = domain.extents, .call = call, .origins = node.origins}, domain.position, element);
  }

  void schedule_attention(Value value) {
    const ir::Node& node = graph_[value];
    const std::vector<View> views = operand_views(value);
    const DType dtype = fusion_.roots[value].operands[0].dtype;
    const auto quantiser = attention_quantisers_.find(value);
    const Value result = quantiser == attention_quantisers_.end() ? value : quantiser->second.levels;
    Buffer buffer = buffer_for(result);
    if (result == value) buffer.dtype = dtype;
    drafts_.allocate(result, buffer, node.shape, wanted_order(result, {0, 2, 1, 3}, 3));
    ir::FusedAttention call{*node.as<ir::Attention>(), views[0], views[1], views[2], drafts_.home(result)};
    call.tf32 = options_.tf32 && dtype == DType::f32;
    if (views.size() > 3) call.mask = views[3];
    if (result != value) {
      const int factor = drafts_.add_tensor();
      drafts_.allocate(factor, constant_buffer({quantiser->second.factor}), {}, {});
      call.factor = drafts_.home(factor);
    }
    drafts_.add(result, {.call = call, .origins = ir::joined(node.origins, graph_[result].origins)});
  }

  void schedule_concat(Value value) {
    const Root& root = fusion_.roots[value];
    for (size_t position = 0; position < root.formulas.size(); ++position) {
      Formula copy = root.formulas[position];
      copy.origins = ir::joined(copy.origins, graph_[value].origins);
      if (!drafts_.has_home(value)) house(value, graph_[value].shape, natural_order(copy));
      const int tensor = drafts_.add_tensor();
      drafts_.place(tensor, copy.shape, value, graph_[value].as<ir::Concat>()->axis, root.starts[position]);
      drafts_.compute(tensor, copy);
    }
  }

  void schedule_sort(Value value) {
    const ir::Node& node = graph_[value];
    const View values = operand_views(value)[0];
    drafts_.allocate(value, buffer_for(value), node.shape, row_major(node.shape.size()));
    const View positions{drafts_.home(value).slot, 0, {values.shape[0], node.shape.back()}, {node.shape.back(), 1}};
    drafts_.add(value, {.call = ir::RowSort{*node.as<ir::Sort>(), values, positions}, .origins = node.origins});
  }

  void schedule_suppression(Value value) {
    const ir::Node& node = graph_[value];
    const std::vector<View> views = operand_views(value);
    drafts_.allocate(value, buffer_for(value), node.shape, row_major(node.shape.size()));
    drafts_.add(value, {.call = ir::RowSuppression{views[0], views[1], views[2], drafts_.home(value)},
                        .origins = node.origins});
  }

  void schedule_scatter(Value value) {
    std::vector<Formula>& formulas = fusion_.roots[value].formulas;
    for (Formula& formula : formulas) formula.origins = ir::joined(formula.origins, graph_[value].origins);
    drafts_.allocate(value, buffer_for(value), graph_[value].shape, row_major(graph_[value].shape.size()));
    drafts_.compute(value, formulas[0]);
    drafts_.overwrite(value, formulas[1], formulas[2]);
  }

  void schedule_extern(Value value) {
    const ir::Node& node = graph_[value];
    ir::ExternCall call{node.as<ir::Extern>()->function};
    for (size_t position = 0; Formula operand : fusion_.roots[value].formulas) {
      operand.origins = ir::joined(operand.origins, node.origins);
      call.inputs.push_back(dense_view(operand, graph_[node.operands[position++]].dtype));
    }
    std::vector<int> results;
    for (const auto& [dtype, shape] : node.as<ir::Extern>()->results) {
      results.push_back(drafts_.add_tensor());
      drafts_.allocate(results.back(), {Buffer::Kind::temporary, dtype}, shape, row_major(shape.size()));
      call.outputs.push_back(drafts_.home(results.back()));
    }
    first_results_[value] = results[0];
    drafts_.add_call(results, {.call = std::move(call), .origins = node.origins});
  }

  /// A buffer that holds the formula in row-major order, from its start.
  View dense_view(const Formula& formula, DType dtype) {
    const Expr& element = formula.element;
    const View dense{.shape = formula.shape,
                     .strides = lay_out(formula.shape, row_major(formula.shape.size())).strides};
    if (element.op() == Op::load && drafts_.buffer_of(element.id()).dtype == dtype &&
        drafts_.home(element.id()).offset_of(element.args()) == dense.offset_of(indices_of(formula.shape))) {
      drafts_.keep(element.id());
      return {drafts_.home(element.id()).slot, 0, dense.shape, dense.strides};
    }
    return copy_of(formula, dtype, constants_.contains(element) && !product(formula.shape).has(Op::symbol), 1);
  }

  Buffer buffer_for(Value value) {
    return {constants_.contains(value) ? Buffer::Kind::prepared : Buffer::Kind::temporary, graph_[value].storage()};
  }

  /// Finds the value a home: in its concatenation, or in the order that a Call wants, or else in the natural one.
  void house(Value value, const Shape& shape, const AxisOrder& natural, std::optional<int> innermost = {}) {
    const Root& root = fusion_.roots[value];
    if (root.part) {
      const ir::Node& whole = graph_[root.part->whole];
      if (!drafts_.has_home(root.part->whole)) house(root.part->whole, whole.shape, natural);
      return drafts_.place(value, shape, root.part->whole, whole.as<ir::Concat>()->axis, root.part->start);
    }
    const Buffer buffer = buffer_for(value);
    const AxisOrder order = wanted_order(value, natural, innermost);
    const bool holds_rows = root.wanted_by && !order.empty() && shape[order.back()] == root.wanted_by->shape.back();
    drafts_.allocate(value, buffer, shape, order, holds_rows ? alignment_of(buffer.dtype) : 1);
  }

  AxisOrder wanted_order(Value value, const AxisOrder& natural, std::optional<int> innermost) const {
    const std::optional<Formula>& reader = fusion_.roots[value].wanted_by;
    if (!reader) return natural;
    AxisOrder order = order_for_reader(reader->element);
    std::ranges::stable_partition(order, [&](int axis) { return graph_[value].shape[axis].is(1); });
    return !innermost || order.back() == *innermost ? order : natural;
  }

  /// The order of the tensor that the formula reads most of.
  AxisOrder natural_order(const Formula& formula) {
    const std::vector<Expr> loads = find_all(formula.element, Op::load);
    if (loads.empty()) return row_major(formula.shape.size());
    const Expr widest = *std::ranges::max_element(loads, {}, [&](const Expr& load) {
      return std::tuple(std::popcount(load.indices()), !constants_.contains(load.id()),
                        most_elements(drafts_.home(load.id()).shape));
    });
    return order_of_source(widest, drafts_.home(widest.id()).strides, formula.shape.size());
  }

  /// In elements: what the GPU's copy engines need of a matrix's rows.
  int alignment_of(DType dtype) const { return options_.target.is_gpu() ? ir::kBufferAlignment / size_of(dtype) : 1; }

  std::vector<View> operand_views(Value call) {
    const Root& root = fusion_.roots[call];
    std::vector<View> views;
    for (size_t position = 0; position < root.operands.size(); ++position) {
      Operand operand = root.operands[position];
      Formula formula = root.formulas[position];
      const bool is_constant = constants_.contains(formula.element) && !product(operand.shape).has(Op::symbol);
      // The CPU reads weights where they lie in the engine file, so that they take memory only once.
      if (is_constant && operand.layout != Operand::Layout::any && options_.target.is_gpu())
        operand.layout = Operand::Layout::inner_last;
      const auto view = direct_view(formula.element, operand);
      formula.origins = ir::joined(formula.origins, graph_[call].origins);
      views.push_back(view ? *view : copy_of(formula, operand.dtype, is_constant, alignment_of(operand.dtype)));
      // Tactics look for contiguous axes, so an axis of extent 1 gets the stride that it would have in a dense tensor.
      View& added = views.back();
      Expr dense = 1;
      for (size_t axis = added.shape.size(); axis-- > 0;) {
        if (added.shape[axis].is(1)) added.strides[axis] = dense;
        dense = ceil_div(added.strides[axis] * added.shape[axis], alignment_of(operand.dtype)) *
                alignment_of(operand.dtype);
      }
    }
    return views;
  }

  std::optional<View> direct_view(const Expr& element, const Operand& operand) {
    if (element.op() != Op::load) return std::nullopt;
    const View& home = drafts_.home(element.id());
    auto view = as_view(home.offset_of(element.args()), operand.shape);
    if (!view || !fits(*view, drafts_.buffer_of(element.id()).dtype, operand)) return std::nullopt;
    view->slot = home.slot;
    drafts_.keep(element.id());
    return view;
  }

  bool fits(const View& view, DType dtype, const Operand& operand) const {
    if (operand.layout == Operand::Layout::any) return is_real(dtype) == is_real(operand.dtype);
    const size_t last = view.shape.size() - 1;
    const bool transposed = operand.layout == Operand::Layout::inner_either_matrix && view.strides[last - 1].is(1);
    const size_t inner = transposed ? last - 1 : last;
    if (dtype != operand.dtype || !(view.strides[inner].is(1) || view.shape[inner].is(1))) return false;
    for (size_t axis = 0; axis <= last; ++axis)
      if (axis != inner && (view.strides[axis].bounds().low < 0 || !divisible(view.strides[axis], alignment_of(dtype))))
        return false;
    return divisible(view.offset, alignment_of(dtype));
  }

  View copy_of(const Formula& formula, DType dtype, bool is_constant, int pitch) {
    const int tensor = drafts_.add_tensor();
    const Buffer buffer{is_constant ? Buffer::Kind::prepared : Buffer::Kind::temporary, dtype};
    drafts_.allocate(tensor, buffer, formula.shape, row_major(formula.shape.size()), pitch);
    drafts_.keep(tensor);
    drafts_.compute(tensor, formula);
    return drafts_.home(tensor);
  }

  const ir::Graph& graph_;
  const Options& options_;
  Constants constants_;
  Fusion fusion_;
  std::map<Value, AttentionQuantiser> attention_quantisers_;
  Drafts drafts_;
  std::map<Value, int> first_results_;  ///< The tensor of each Extern's first result. The others follow it.
};

}  // namespace

ir::Program schedule(const ir::Graph& graph, const Options& options) { return Scheduler(graph, options).run(); }

}  // namespace stoker::passes
