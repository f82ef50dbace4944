#include "cuda/codegen/emitter.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "cuda/codegen/spelling.h"
#include "ir/levels.h"

namespace stoker::cuda {
namespace {

using ir::Expr;
using ir::Op;

// The emitter's own indices are numbered down from here, clear of the domain's.
constexpr int kLaneIndex = 63;
constexpr size_t kLongestUnrolledLoop = 4000;  // characters
constexpr int64_t kMostUnrolledStatements = 2000;

bool depends_on_guard(const Expr& expr) { return expr.has(Op::load) || expr.has(Op::reduce); }

Hash key_of(const Expr& expr, const Expr& guard) {
  return proved(guard) || !depends_on_guard(expr) ? expr.hash() : combine(expr.hash(), guard.hash());
}

bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }

/// They must end in 16 bits or fewer, and follow a sum, whose operands' rounding already blurs their tails. On its own,
/// an activation waits for memory anyway.
bool allows_rough_activations(const ir::Group& group) {
  const auto is_narrow = [&](const ir::Store& x) {
    return is_half(group.slots[x.slot].dtype) || (group.rough_levels && as_quantised(x.value));
  };
  const auto sums = [](const ir::Store& x) { return x.value.has(Op::reduce) || x.value.has(Op::accumulator); };
  return std::ranges::all_of(group.stores, is_narrow) && std::ranges::any_of(group.stores, sums);
}

/// A load whose value as a real has a shortcut.
bool is_integer_level(const Expr& expr) {
  return expr.op() == Op::load && (expr.element() == DType::i8 || expr.element() == DType::u8);
}

/// x, if the expression is x * sigmoid(x).
std::optional<Expr> silu_operand(const Expr& expr) {
  if (expr.op() != Op::mul) return std::nullopt;
  for (const int side : {0, 1})
    if (expr.arg(side).op() == Op::sigmoid && expr.arg(side).arg(0) == expr.arg(1 - side)) return expr.arg(1 - side);
  return std::nullopt;
}

/// What `nearest_level` and `store_levels` make this level of.
std::optional<Expr> unrounded(const Expr& level) {
  const auto found = as_quantised(level);
  if (!found) return std::nullopt;
  return found->zero == 0 ? found->steps : apply(Op::round, {found->steps}) + found->zero;
}

}  // namespace

bool is_short(const Expr& reduction) {
  const int64_t terms = reduction.extent().integer().value_or(INT64_MAX);
  return terms <= kMostUnrolledTerms && terms * code_size(reduction.arg(1)) <= kMostUnrolledStatements;
}

int64_t code_size(const Expr& expr) {
  int64_t size = 0;
  visit(expr, [&](const Expr& part) {
    size += part.args().empty() ? 0 : 1;
    if (part.op() == Op::reduce && is_short(part)) size += (part.extent().bounds().high - 1) * code_size(part.arg(1));
  });
  return size;
}

Emitter::Emitter(const ir::Group& group, int width)
    : width_(width),
      slots_(group.slots),
      activations_are_rough_(allows_rough_activations(group)),
      lane_(ir::index(kLaneIndex, width)) {
  if (width > 1) bind(lane_, "lane");
}

Expr Emitter::variable(const Expr& extent, const std::string& text) {
  STOKER_CHECK(++variables_ < kLaneIndex / 2, "a kernel's loops are nested too deeply");
  Expr index = ir::index(kLaneIndex - variables_, extent);
  if (!index.is(0)) bind(index, text);
  return index;
}

void Emitter::bind(const Expr& expr, const std::string& text) { scopes_.back()[expr.hash()] = text; }

bool Emitter::by_lane(const Expr& expr) const { return width_ > 1 && (expr.uses(lane_) || expr.has(Op::accumulator)); }

std::string Emitter::for_lanes(bool by_lane) const { return by_lane ? fmt::format("STOKER_LANES({}) ", width_) : ""; }

void Emitter::line(const std::string& text) { code_ += std::string(2 * scopes_.size(), ' ') + text + "\n"; }

std::optional<std::string> Emitter::find(const Hash& key) const {
  for (const Scope& scope : scopes_)
    if (const auto found = scope.find(key); found != scope.end()) return found->second;
  return std::nullopt;
}

// What was computed under a weaker guard will do.
std::optional<std::string> Emitter::known(const Expr& expr, const Expr& guard) const {
  if (auto text = find(key_of(expr, guard)); text || proved(guard)) return text;
  return known(expr, guard.op() == Op::logical_and ? guard.arg(0) : ir::truth(true));
}

std::string Emitter::remember(const Expr& expr, const Expr& guard, std::string text) {
  return scopes_.back()[key_of(expr, guard)] = std::move(text);
}

std::string Emitter::define(const Expr& expr, const Expr& guard, const std::string& text) {
  const std::string name = fresh_name();
  if (!by_lane(expr) && !(depends_on_guard(expr) && by_lane(guard))) {
    line(fmt::format("const {} {} = {};", type_name(expr), name, text));
    return remember(expr, guard, name);
  }
  line(fmt::format("{} {}[{}]; {}{}[lane] = {};", type_name(expr), name, width_, for_lanes(true), name, text));
  return remember(expr, guard, name + "[lane]");
}

std::string Emitter::value(const Expr& expr, const Expr& guard) {
  if (expr.op() == Op::constant || expr.op() == Op::symbol) return spell_leaf(expr);
  if (const auto text = known(expr, guard)) return *text;
  if (!printed_.insert(expr).second && expr.has(Op::select) && !proved(guard)) ++reprints_;
  if (confines() && !proved(guard)) return value(expr);
  if (expr.op() == Op::load) {
    const bool is_vector = by_lane(expr) || by_lane(guard);
    const Expr when = confines() ? in_range(expr.arg(0), slots_[expr.id()].count) : guard;
    const std::string fetched = fetch(expr, when);
    if (is_vector && is_integer_level(expr))
      remember(cast(expr, DType::f32), guard, fmt::format("real_at({}, lane)", fetched));
    return define(expr, guard, fmt::format("convert<{}>({}[{}])", type_name(expr), fetched, is_vector ? "lane" : "0"));
  }
  if (expr.op() == Op::reduce && !is_short(expr)) return long_reduce(expr, guard);
  if (expr.op() == Op::reduce) {
    reduce_together(std::span(&expr, 1), guard);
    return value(expr, guard);
  }
  if (expr.op() == Op::cast && is_integer_level(expr.arg(0))) {
    value(expr.arg(0), guard);
    if (const auto text = known(expr, guard)) return *text;
  }
  STOKER_CHECK(expr.op() >= Op::cast, "internal error: {} is unbound in a kernel", to_string(expr));
  return define(expr, guard, operation(expr, guard));
}

std::string Emitter::operation(const Expr& expr, const Expr& guard) {
  if (expr.op() == Op::select) {
    const Expr& condition = expr.arg(0);
    const Expr& otherwise = expr.arg(2);
    const std::string test = value(condition, guard);
    const Expr taken = both(guard, condition);
    const std::string chosen = value(expr.arg(1), taken);
    // A load that is not made gives zero already.
    if (expr.arg(1).op() == Op::load && otherwise == ir::constant(0, expr.type()) &&
        find(key_of(expr.arg(1), taken)) == chosen)
      return chosen;
    const std::string other = value(otherwise, both(guard, negation(condition)));
    return spell_operation(expr, {test, chosen, other});
  }
  if (const auto steps = unrounded(expr))
    return fmt::format("convert<{}>(nearest_level<{}>({}))", type_name(expr), info(expr.element()).name,
                       value(*steps, guard));
  if (expr.type() == DType::f32) {
    if (const auto x = silu_operand(expr); x && activations_are_rough_)
      return fmt::format("rough_silu({})", value(*x, guard));
    if (expr.op() == Op::gelu && activations_are_rough_)
      return fmt::format("rough_gelu({})", value(expr.arg(0), guard));
    if (expr.op() == Op::sigmoid) return fmt::format("quick_sigmoid({})", value(expr.arg(0), guard));
  }
  std::vector<std::string> operands;
  for (const Expr& arg : expr.args()) operands.push_back(value(arg, guard));
  return spell_operation(expr, std::move(operands));
}

// A guard is a chain of conditions, and the loads in each may be made only where those before it hold.
std::string Emitter::condition_of(const Expr& guard) {
  if (guard.op() != Op::logical_and || !guard.has(Op::load)) return value(guard);
  return fmt::format("{} && {}", condition_of(guard.arg(0)), value(guard.arg(1), guard.arg(0)));
}

std::string Emitter::prefix_of(const Expr& guard) {
  return proved(guard) ? "" : fmt::format("if ({}) ", condition_of(guard));
}

std::optional<Expr> Emitter::vector_offset(const Expr& offset, DType element) const {
  const auto line = affine_in(offset, lane_);
  const int alignment = std::min(width_, ir::kBufferAlignment / size_of(element));
  if (!line || !line->stride.is(1) || by_lane(line->rest) || !divisible(line->rest, alignment)) return std::nullopt;
  return line->rest;
}

std::string Emitter::fetched_type(const Expr& load) const {
  const char* element = info(load.element()).name;
  if (by_lane(load) && !vector_offset(load.arg(0), load.element()))
    return fmt::format("Gathered<{}, {}>", element, width_);
  return fmt::format("Loaded<{}, {}>", element, by_lane(load) ? width_ : 1);
}

std::string Emitter::fetch(const Expr& load, const Expr& guard) {
  const auto start = by_lane(load) ? vector_offset(load.arg(0), load.element()) : load.arg(0);
  const bool at_once = start && !by_lane(guard);
  const std::string offset = value(at_once ? *start : load.arg(0), guard);
  const std::string condition = prefix_of(guard);
  std::string name = fresh_name();
  if (at_once) {
    line(fmt::format("{} {}{{}}; {}{}.read(arguments.slot{} + {});", fetched_type(load), name, condition, name,
                     load.id(), offset));
  } else {
    line(fmt::format("Gathered<{}, {}> {}{{}}; {}{}{}.at[lane] = arguments.slot{}[{}];", info(load.element()).name,
                     width_, name, for_lanes(true), condition, name, load.id(), offset));
  }
  return name;
}

void Emitter::bind_fetched(const Expr& load, const std::string& variable) {
  bind(load, fmt::format("convert<{}>({}[{}])", type_name(load), variable, by_lane(load) ? "lane" : "0"));
  if (by_lane(load) && is_integer_level(load)) bind(cast(load, DType::f32), fmt::format("real_at({}, lane)", variable));
}

std::string Emitter::begin_fold(const Expr& reduction, bool by_lane) {
  std::string name = fresh_name();
  line(fmt::format("{} {}[{}]; {}{}[{}] = {};", type_name(reduction), name, by_lane ? width_ : 1, for_lanes(by_lane),
                   name, by_lane ? "lane" : "0", spell_leaf(identity_of(reduction.combiner(), reduction.type()))));
  return name;
}

void Emitter::fold(const Expr& reduction, const std::string& partial, bool by_lane, const Expr& term,
                   const Expr& guard) {
  const std::string operand = value(term, guard);
  const std::string target = partial + (by_lane ? "[lane]" : "[0]");
  line(fmt::format("{}{} = {}({}, {});", for_lanes(by_lane), target, spell_combiner(reduction), target, operand));
}

void Emitter::reduce_together(std::span<const Expr> reductions, const Expr& guard) {
  std::vector<std::string> partials;
  const auto is_vector = [&](const Expr& reduction) { return by_lane(reduction) || by_lane(guard); };
  for (const Expr& reduction : reductions) partials.push_back(begin_fold(reduction, is_vector(reduction)));
  repeat(reductions[0].extent(), true, [&](const Expr& term) {
    for (size_t which = 0; which < reductions.size(); ++which)
      fold(reductions[which], partials[which], is_vector(reductions[which]), body_at(reductions[which], term), guard);
  });
  for (size_t which = 0; which < reductions.size(); ++which)
    remember(reductions[which], guard, partials[which] + (is_vector(reductions[which]) ? "[lane]" : "[0]"));
}

std::string Emitter::long_reduce(const Expr& reduction, const Expr& guard) {
  // The compiler would not move an inner loop out of this one.
  for (const Expr& inner : find_all(reduction.arg(1), Op::reduce))
    if (!inner.has_free_counter()) value(inner, guard);
  const bool is_vector = by_lane(reduction) || by_lane(guard);
  const std::string partial = begin_fold(reduction, is_vector);
  if (reduction.extent().has(Op::load)) bind(reduction.extent(), value(reduction.extent(), guard));
  repeat(reduction.extent(), false,
         [&](const Expr& term) { fold(reduction, partial, is_vector, body_at(reduction, term), guard); });
  return remember(reduction, guard, partial + (is_vector ? "[lane]" : "[0]"));
}

void Emitter::repeat(const Expr& count, bool unrolled, const std::function<void(const Expr&)>& body) {
  if (const auto times = count.integer(); times && (unrolled || *times <= 1)) {
    for (int64_t time = 0; time < *times; ++time) body(time);
    return;
  }
  const std::string end = value(count);
  const std::string name = fresh_name();
  const size_t start = code_.size();
  line(fmt::format("for ({0} {1} = 0; {1} < {2}; ++{1}) {{", type_name(count), name, end));
  scopes_.emplace_back();
  body(variable(count, name));
  --variables_;
  scopes_.pop_back();
  line("}");
  // A few rounds of a light body at once keep more loads in flight.
  code_.insert(start, code_.size() - start < kLongestUnrolledLoop ? "#pragma unroll 4\n" : "#pragma unroll 1\n");
}

void Emitter::store(std::span<const ir::Store> stores, const Expr& guard) {
  // The compiler moves no load past a store, so every value comes first.
  std::vector<std::string> statements;
  for (const ir::Store& store : stores) {
    const DType element = slots_[store.slot].dtype;
    const auto start = by_lane(store.offset) && !by_lane(guard) ? vector_offset(store.offset, element) : std::nullopt;
    const auto steps = start && store.value.op() == Op::cast && store.value.element() == element
                           ? unrounded(store.value)
                           : std::nullopt;
    const std::string stored = value(steps.value_or(store.value), guard);
    const std::string offset = value(start.value_or(store.offset), guard);
    const std::string condition = prefix_of(guard);
    if (start) {
      const std::string name = fresh_name();
      line(fmt::format("{} {}[{}]; {}{}[lane] = {};", type_name(steps.value_or(store.value)), name, width_,
                       for_lanes(true), name, stored));
      statements.push_back(fmt::format("{}{}(arguments.slot{} + {}, {});", condition,
                                       steps ? "store_levels" : "store_vector", store.slot, offset, name));
    } else {
      statements.push_back(fmt::format("{}{}arguments.slot{}[{}] = convert<{}>({});",
                                       for_lanes(by_lane(store.offset) || by_lane(store.value) || by_lane(guard)),
                                       condition, store.slot, offset, info(element).name, stored));
    }
  }
  for (const std::string& statement : statements) line(statement);
}

}  // namespace stoker::cuda
