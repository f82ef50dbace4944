#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <unordered_map>

#include "base/error.h"
#include "cpu/interpreter/instructions.h"
#include "cpu/interpreter/routine.h"

namespace stoker::cpu {
namespace {

using ir::Expr;
using ir::Op;

/// Below this many lanes, dispatch costs more than the work.
constexpr int kFewLanes = 16;
/// A reduce this short is spelled out, so that the index arithmetic of a window's taps leaves the innermost loop.
constexpr int kMostUnrolled = 25;

int64_t most(const Expr& extent) { return extent.bounds().high; }

bool uses(const Expr& value, const Expr& variable) { return !variable.empty() && value.uses(variable); }

/// How many loads would jump about in memory if `variable` ran along the lanes.
int64_t scattered_loads(const Expr& root, const Expr& variable) {
  return std::ranges::count_if(ir::find_all(root, Op::load), [&](const Expr& load) {
    const auto affine = ir::affine_in(load.arg(0), variable);
    return !affine || !(affine->stride.is(0) || affine->stride.is(1));
  });
}

/// Whether a reduce that differs from lane to lane should take the lanes in turn, each in strips over the counter.
bool better_lane_by_lane(const Expr& reduction, const Expr& lane) {
  if (uses(reduction.extent(), lane)) return true;
  if (most(reduction.extent()) < 2 * kFewLanes) return false;
  return most(lane.extent()) < kFewLanes ||
         scattered_loads(reduction.arg(1), reduction.arg(0)) < scattered_loads(reduction.arg(1), lane);
}

/// The axes in the order of their loops. The last runs along the lanes, so a short one gives way to a longer one,
/// unless that would repeat a reduce that a row shares.
std::vector<int> loop_order(const ir::Group& group) {
  std::vector<int> order;
  for (int axis = 0; axis < group.domain.size(); ++axis)
    if (!group.domain[axis].is(1)) order.push_back(axis);
  for (const ir::Store& store : group.stores)
    for (const Expr& reduction : ir::find_all(store.value, Op::reduce))
      if (order.empty() || (reduction.indices() >> order.back() & 1) == 0) return order;
  const auto wide =
      std::find_if(order.rbegin(), order.rend(), [&](int axis) { return most(group.domain[axis]) >= kFewLanes; });
  if (wide != order.rend()) std::rotate(order.rbegin(), wide, wide + 1);
  return order;
}

Instruction::Function function_of(const Expr& operation) {
  const DType type = operation.args().back().type();
  if (operation.op() == Op::cast) return instructions::cast(type, operation.element());
  if (operation.op() == Op::encode) return instructions::encode(operation.element());
  if (operation.op() == Op::decode) return instructions::decode(operation.element());
  return instructions::apply(operation.op(), type);
}

class Compiler {
 public:
  explicit Compiler(const ir::Group& group) : group_(group) {}

  Routine compile() && {
    scopes_.emplace_back();
    std::vector<int> axes = loop_order(group_);
    Expr lane = 0;
    routine_.inner.extent = 1;
    if (!axes.empty()) {
      routine_.inner.extent = group_.domain[axes.back()];
      lane = ir::index(axes.back(), routine_.inner.extent);
      axes.pop_back();
    }
    for (const int axis : axes)
      routine_.outer.push_back({group_.domain[axis], open_uniform(ir::index(axis, group_.domain[axis]), {})});
    open_varying(lane, routine_.inner.extent);
    for (const ir::Store& store : group_.stores) emit_store(store);

    routine_.inner.body = close();
    for (auto loop = routine_.outer.rbegin(); loop != routine_.outer.rend(); ++loop) loop->body = close();
    routine_.preamble = close();
    return std::move(routine_);
  }

 private:
  /// What runs along the lanes.
  struct Lanes {
    Expr variable;
    int width = 1;
  };

  /// The body of a loop, while it is being written.
  struct Scope {
    Expr variable;
    Lanes lanes;
    double repeats = 1;  ///< For each position of the domain.
    Block block;
    std::unordered_map<Expr, Register> values;
    std::map<std::pair<Register, int>, Register> broadcasts;  ///< By value and width.
  };

  Register open_uniform(const Expr& variable, const Lanes& lanes) {
    scopes_.push_back({variable, lanes, scopes_.back().repeats});
    return scopes_.back().values[variable] = allocate(DType::i64, 1);
  }

  void open_varying(const Expr& variable, const Expr& extent) {
    const auto width = static_cast<int>(std::clamp<int64_t>(most(extent), 1, kStripLanes));
    scopes_.push_back({variable, {variable, width}, scopes_.back().repeats});
  }

  Block close() {
    Block block = std::move(scopes_.back().block);
    routine_.cost += scopes_.back().repeats * static_cast<double>(block.size());
    scopes_.pop_back();
    return block;
  }

  Register allocate(DType type, int lanes) {
    const size_t alignment = lanes == 1 ? sizeof(uint64_t) : 64;
    const size_t position = (routine_.register_bytes + alignment - 1) / alignment * alignment;
    routine_.register_bytes = position + std::max(sizeof(uint64_t), static_cast<size_t>(lanes) * size_of(type));
    return position;
  }

  /// The innermost scope whose variable the value uses.
  Scope& home_of(const Expr& value) {
    return *std::find_if(scopes_.rbegin(), scopes_.rend() - 1,
                         [&](const Scope& scope) { return uses(value, scope.variable); });
  }

  /// Appends the instruction, with a new register for its result.
  Register emit(Scope& scope, DType type, Instruction instruction) {
    instruction.result = allocate(type, instruction.varying ? scope.lanes.width : 1);
    return scope.block.emplace_back(std::move(instruction)).result;
  }

  Register value_of(const Expr& value) {
    Scope& scope = home_of(value);
    if (const auto found = scope.values.find(value); found != scope.values.end()) return found->second;
    const Register result = translate(value, scope, uses(value, scope.lanes.variable));
    return scope.values[value] = result;
  }

  /// The value in each of these lanes.
  Register spread(const Expr& value, const Lanes& lanes) {
    const Register source = value_of(value);
    if (lanes.width == 1 || uses(value, lanes.variable)) return source;
    Scope& scope = home_of(value);
    const auto [entry, fresh] = scope.broadcasts.try_emplace({source, lanes.width});
    if (fresh) entry->second = emit_filled(scope, source, value.type(), lanes.width);
    return entry->second;
  }

  Register emit_filled(Scope& scope, Register source, DType type, int width) {
    const Register result = allocate(type, width);
    scope.block.push_back({instructions::broadcast(type), false, result, {source}, width});
    return result;
  }

  Register translate(const Expr& value, Scope& scope, bool varying) {
    switch (value.op()) {
      case Op::constant:
        return constant(value);
      case Op::symbol:
        return emit(scope, value.type(), {.function = instructions::read_symbol, .immediate = value.id()});
      case Op::clock:
        return emit(scope, DType::u64, {.function = instructions::read_clock});
      case Op::index:
      case Op::counter:
      case Op::accumulator:
        STOKER_CHECK(varying, "{} is not defined in its group", ir::to_string(value));
        return emit(scope, DType::i64, {instructions::positions, true});
      case Op::load:
        return emit(scope, value.type(),
                    access(value.id(), value.arg(0), varying ? scope.lanes : Lanes{}, instructions::load_strided,
                           instructions::load_gathered));
      case Op::reduce:
        return emit_reduce(value, scope, varying);
      default:
        return emit_operation(value, scope, varying);
    }
  }

  Register constant(const Expr& value) {
    Routine::Constant constant{allocate(value.type(), 1)};
    const auto set = [&](auto number) { std::memcpy(&constant.bits, &number, sizeof number); };
    if (value.type() == DType::f32)
      set(static_cast<float>(*value.real()));
    else if (value.type() == DType::f64)
      set(*value.real());
    else if (value.type() == DType::boolean)
      set(!value.is(0));
    else
      set(*value.integer());
    return routine_.constants.emplace_back(constant).position;
  }

  Register emit_operation(const Expr& value, Scope& scope, bool varying) {
    const std::span<const Expr> args = value.args();
    if (args.size() > 2 && value.op() != Op::select) return emit_chain(value, scope, varying);
    Instruction instruction{function_of(value), varying};
    for (size_t k = 0; k < args.size(); ++k) instruction.operands[k] = spread(args[k], varying ? scope.lanes : Lanes{});
    return emit(scope, value.type(), std::move(instruction));
  }

  /// An integer sum or product of many terms. Those that the lanes share are combined once.
  Register emit_chain(const Expr& value, Scope& scope, bool varying) {
    const Lanes lanes = varying ? scope.lanes : Lanes{};
    std::vector<Expr> terms(value.args().begin(), value.args().end());
    const auto shared = std::ranges::stable_partition(terms, [&](const Expr& x) { return uses(x, lanes.variable); });
    if (varying && shared.size() > 1) {
      const Expr combined = ir::apply(value.op(), {shared.begin(), shared.end()});
      terms.erase(shared.begin(), shared.end());
      terms.push_back(combined);
    }
    const Instruction::Function function = instructions::apply(value.op(), value.type());
    Register total = spread(terms[0], lanes);
    for (size_t k = 1; k < terms.size(); ++k)
      total = emit(scope, value.type(), {function, varying, 0, {total, spread(terms[k], lanes)}});
    return total;
  }

  using Accessor = Instruction::Function (*)(DType);

  Instruction access(int slot, const Expr& offset, const Lanes& lanes, Accessor strided, Accessor irregular) {
    const ir::Slot& buffer = group_.slots.at(slot);
    const auto affine = uses(offset, lanes.variable) ? ir::affine_in(offset, lanes.variable) : ir::Affine{offset, 0};
    return {.function = (affine ? strided : irregular)(buffer.dtype),
            .varying = !lanes.variable.empty(),
            .operands = {value_of(buffer.count), value_of(affine ? affine->rest : offset),
                         affine ? value_of(affine->stride) : 0},
            .immediate = slot};
  }

  void emit_store(const ir::Store& store) {
    const Lanes lanes = scopes_.back().lanes;
    Instruction instruction =
        access(store.slot, store.offset, lanes, instructions::store_strided, instructions::store_scattered);
    instruction.operands[3] = spread(ir::unroll(store.value, kMostUnrolled), lanes);
    scopes_.back().block.push_back(std::move(instruction));
  }

  Register emit_reduce(const Expr& reduction, Scope& scope, bool varying) {
    if (varying && better_lane_by_lane(reduction, scope.lanes.variable)) return emit_lane_by_lane(reduction, scope);
    const Op combiner = reduction.combiner();
    const DType type = reduction.type();
    const DType total_type = instructions::total_type(combiner, type);
    const Register total = emit_filled(scope, value_of(ir::identity_of(combiner, total_type)), total_type,
                                       varying ? scope.lanes.width : 1);

    Instruction loop{varying ? instructions::loop_in_steps : instructions::loop_in_strips, varying};
    loop.operands[0] = value_of(reduction.extent());
    if (varying)
      loop.operands[1] = open_uniform(reduction.arg(0), scope.lanes);
    else
      open_varying(reduction.arg(0), reduction.extent());
    scopes_.back().repeats = scope.repeats * static_cast<double>(most(reduction.extent()));
    const Register term = spread(reduction.arg(1), scopes_.back().lanes);
    scopes_.back().block.push_back(
        {(varying ? instructions::accumulate : instructions::fold)(combiner, type), true, total, {term}});
    loop.body = close();
    scope.block.push_back(std::move(loop));
    return total_type == type ? total : emit(scope, type, {instructions::cast(total_type, type), varying, 0, {total}});
  }

  /// Binds the lanes' variable anew, as a uniform one: the reduce is then uniform too.
  Register emit_lane_by_lane(const Expr& reduction, Scope& scope) {
    Instruction loop{.function = instructions::loop_over_lanes, .varying = true};
    loop.immediate = size_of(reduction.type());
    loop.operands[1] = open_uniform(scope.lanes.variable, {});
    loop.operands[0] = value_of(reduction);
    loop.body = close();
    return emit(scope, reduction.type(), std::move(loop));
  }

  const ir::Group& group_;
  Routine routine_;
  std::deque<Scope> scopes_;  ///< The open ones, outermost first.
};

}  // namespace

Routine compile_routine(const ir::Group& group) { return Compiler(group).compile(); }

}  // namespace stoker::cpu
