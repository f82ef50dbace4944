// The text form of expressions, graphs and programs.
#include <fmt/format.h>

#include <unordered_map>

#include "ir/graph.h"
#include "ir/program.h"

namespace stoker::ir {
namespace {

struct Infix {
  const char* text = nullptr;
  int precedence = 0;
};

Infix infix_of(const Expr& expr) {
  switch (expr.op()) {
    case Op::logical_or:
      return {" || ", 1};
    case Op::logical_and:
      return {" && ", 2};
    case Op::less:
      return {" < ", 3};
    case Op::less_equal:
      return {" <= ", 3};
    case Op::equal:
      return {" == ", 3};
    case Op::add:
      return {" + ", 4};
    case Op::sub:
      return {" - ", 4};
    case Op::mul:
      return {" * ", 5};
    case Op::floor_div:
      return {" / ", 5};
    case Op::mod:
      return {" % ", 5};
    case Op::div:
      return is_real(expr.type()) ? Infix{" / ", 5} : Infix{};
    default:
      return {};
  }
}

// A long subexpression that recurs is named where it first stands, as `($0 = ...)`, so text grows as the DAG does.
class Printer {
 public:
  explicit Printer(const Expr& root) {
    visit(root, [&](const Expr& expr) {
      for (const Expr& arg : expr.args()) ++uses_[arg];
    });
  }

  std::string print(const Expr& expr, int least_precedence = 0) {
    if (const auto named = names_.find(expr); named != names_.end()) return fmt::format("${}", named->second);
    const std::string text = spell(expr);
    if (uses_[expr] > 1 && text.size() > kLongestRepeated) {
      const size_t number = names_.size();
      names_.emplace(expr, number);
      return fmt::format("(${} = {})", number, text);
    }
    const Infix infix = infix_of(expr);
    return infix.text != nullptr && infix.precedence < least_precedence ? "(" + text + ")" : text;
  }

 private:
  static constexpr size_t kLongestRepeated = 32;

  std::string list(std::span<const Expr> exprs) {
    std::string text;
    for (const Expr& expr : exprs) text += (text.empty() ? "" : ", ") + print(expr);
    return text;
  }

  static std::string spell_constant(const Expr& expr) {
    if (expr.type() == DType::boolean) return expr.is(1) ? "true" : "false";
    if (const auto value = expr.real())
      return expr.type() == DType::f32 ? fmt::format("{}f", static_cast<float>(*value)) : fmt::format("{}d", *value);
    return fmt::format("{}{}", expr.integer().value_or(0), expr.type() == DType::u64 ? "u" : "");
  }

  std::string spell(const Expr& expr) {
    switch (expr.op()) {
      case Op::constant:
        return spell_constant(expr);
      case Op::symbol:
        return fmt::format("{}{}", is_real(expr.type()) ? 'r' : 's', expr.id());
      case Op::index:
        return fmt::format("i{}", expr.id());
      case Op::counter:
        return fmt::format("k{}", expr.id());
      case Op::accumulator:
        return "sum";
      case Op::load:
        return fmt::format("%{}[{}]", expr.id(), list(expr.args()));
      case Op::cast:
        return fmt::format("{}({})", info(expr.element()).name, print(expr.arg(0)));
      case Op::encode:
      case Op::decode:
        return fmt::format("{}_{}({})", name(expr.op()), info(expr.element()).name, print(expr.arg(0)));
      case Op::reduce: {
        const std::string extent = print(expr.extent());
        return fmt::format("reduce_{}(k{} < {}: {})", name(expr.combiner()), expr.arg(0).id(), extent,
                           print(expr.arg(1)));
      }
      default:
        break;
    }
    const Infix infix = infix_of(expr);
    if (infix.text == nullptr) return fmt::format("{}({})", name(expr.op()), list(expr.args()));
    std::string text = print(expr.arg(0), infix.precedence);
    for (const Expr& arg : expr.args().subspan(1)) text += infix.text + print(arg, infix.precedence + 1);
    return text;
  }

  std::unordered_map<Expr, int> uses_;
  std::unordered_map<Expr, size_t> names_;
};

std::string to_string(const Window& window) {
  std::string text;
  for (const WindowAxis& axis : window)
    text += fmt::format(" (size={} stride={} dilation={} pad={},{})", axis.size, axis.stride, axis.dilation,
                        ir::to_string(axis.before), ir::to_string(axis.after));
  return text;
}

std::string to_string(const View& view) {
  return fmt::format("%{}{} at {} strides {}", view.slot, ir::to_string(view.shape), ir::to_string(view.offset),
                     ir::to_string(view.strides));
}

struct Describe {
  std::string operator()(const Input& input) const { return fmt::format("input {}", input.position); }
  std::string operator()(const Variable& variable) const { return fmt::format("variable {}", variable.id); }
  std::string operator()(const Constant&) const { return "constant"; }
  std::string operator()(const Map& map) const { return ir::to_string(map.body); }
  std::string operator()(const std::optional<Packing>& packing) const {
    return packing ? fmt::format(" packed bits={} block={}", packing->bits, packing->block) : "";
  }
  std::string operator()(const MatMul& call) const { return "matmul" + (*this)(call.packing); }
  std::string operator()(const Conv& conv) const {
    return fmt::format("conv groups={}{}", conv.groups, to_string(conv.window));
  }
  std::string operator()(const Attention& call) const {
    return fmt::format("attention scale={}{}{}", call.scale, call.zero_masked_rows ? " zero_masked_rows" : "",
                       call.causal ? " causal=" + ir::to_string(*call.causal) : "");
  }
  std::string operator()(const Softmax& call) const { return fmt::format("softmax axis={}", call.axis); }
  std::string operator()(const Norm& call) const {
    return fmt::format("norm first_axis={} epsilon={}{}", call.first_axis, call.epsilon,
                       call.centred ? " centred" : "");
  }
  std::string operator()(const Concat& call) const { return fmt::format("concat axis={}", call.axis); }
  std::string operator()(const Sort& call) const { return call.descending ? "sort descending" : "sort ascending"; }
  std::string operator()(const Suppress&) const { return "suppress"; }
  std::string operator()(const Scatter&) const { return "scatter"; }
  std::string operator()(const Extern& call) const {
    return fmt::format("extern {} {}", call.function->label, call.function->key);
  }
  std::string operator()(const Result& result) const { return fmt::format("result {}", result.position); }

  std::string operator()(std::monostate) const { return ""; }
  std::string operator()(const Product& call) const {
    return fmt::format("  product{}{}{}\n    a {}\n    b {}\n{}", call.tf32 ? " tf32" : "", (*this)(call.packing),
                       to_string(call.window), to_string(call.a), to_string(call.b),
                       call.packing ? "    keys " + to_string(call.keys) + "\n" : "");
  }
  std::string operator()(const FusedAttention& call) const {
    return fmt::format("  {}{}\n    q {}\n    k {}\n    v {}\n    out {}\n{}{}", (*this)(call.options),
                       call.tf32 ? " tf32" : "", to_string(call.q), to_string(call.k), to_string(call.v),
                       to_string(call.out), call.mask ? "    mask " + to_string(*call.mask) + "\n" : "",
                       call.factor ? "    factor " + to_string(*call.factor) + "\n" : "");
  }
  std::string operator()(const ExternCall& call) const {
    std::string text = fmt::format("  {}\n", (*this)(Extern{call.function}));
    for (const View& input : call.inputs) text += fmt::format("    in {}\n", to_string(input));
    for (const View& output : call.outputs) text += fmt::format("    out {}\n", to_string(output));
    return text;
  }
  std::string operator()(const RowSort& call) const {
    return fmt::format("  {}\n    values {}\n    positions {}\n", (*this)(call.options), to_string(call.values),
                       to_string(call.positions));
  }
  std::string operator()(const RowSuppression& call) const {
    return fmt::format("  suppress\n    scores {}\n    sides {}\n    limits {}\n    positions {}\n",
                       to_string(call.scores), to_string(call.sides), to_string(call.limits),
                       to_string(call.positions));
  }
};

}  // namespace

std::string to_string(const Expr& expr) { return Printer(expr).print(expr); }

std::string to_string(std::span<const Expr> shape) {
  std::vector<std::string> extents;
  for (const Expr& extent : shape) extents.push_back(to_string(extent));
  return fmt::format("[{}]", fmt::join(extents, ", "));
}

std::string describe(const Operation& operation) { return std::visit(Describe{}, operation); }

std::string to_string(const Graph& graph) {
  std::string text;
  std::unordered_map<Value, int> numbers;
  for (const Value value : graph.order()) {
    const Node& node = graph[value];
    const int number = numbers.emplace(value, numbers.size()).first->second;
    text += fmt::format("%{}: {}{}", number, info(node.dtype).name, to_string(node.shape));
    if (node.narrowed) text += fmt::format(" as {}", info(*node.narrowed).name);
    if (const auto* map = node.as<Map>()) {
      const auto renumber = [&](const Expr& x) {
        return load(numbers.at(x.id()), x.element(), {x.args().begin(), x.args().end()});
      };
      text += " = " + to_string(rewrite_loads(map->body, renumber));
    } else {
      text += " = " + describe(node.operation);
      for (const Value operand : node.operands) text += fmt::format(" %{}", numbers.at(operand));
    }
    text += node.multiplies ? fmt::format(" in {}\n", info(*node.multiplies).name) : "\n";
  }
  text += "return";
  for (const Value output : graph.outputs) text += fmt::format(" %{}", numbers.at(output));
  return text + "\n";
}

std::string to_string(const Group& group) {
  std::string text = "group " + to_string(group.domain);
  for (size_t number = 0; const Slot& slot : group.slots)
    text += fmt::format(" %{}:{}{}[{}]", number++, slot.constant ? "const " : "", info(slot.dtype).name,
                        to_string(slot.count));
  text += (group.rough_levels ? " rough\n" : "\n") + std::visit(Describe{}, group.call);
  for (const Store& store : group.stores)
    text += fmt::format("  %{}[{}] = {}\n", store.slot, to_string(store.offset), to_string(store.value));
  return text;
}

std::string to_string(const Program& program) {
  std::string text;
  for (const auto* groups : {&program.setup, &program.steps}) {
    for (const Group& group : *groups) {
      text += groups == &program.setup ? "setup" : "step";
      for (const Slot& slot : group.slots) text += fmt::format(" b{}", slot.buffer);
      text += ": " + to_string(group);
    }
  }
  return text;
}

}  // namespace stoker::ir
