#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <unordered_map>

#include "base/error.h"
#include "cpu/interpreter/instructions.h"
#include "cpu/interpreter/loop_order.h"
#include "cpu/interpreter/registers.h"

namespace stoker::cpu {
namespace {

using ir::Expr;
using ir::Op;

/// A reduce this short is spelled out, so that the index arithmetic of a window's taps leaves the innermost loop.
constexpr int kMostUnrolled = 25;

/// The variables that run along a strip. A constant stands for none.
struct Lanes {
  Expr row = 0;
  Expr column = 0;

  Axes axes_of(const Expr& value) const {
    return (value.uses(row) ? kAlongRows : 0) | (value.uses(column) ? kAlongColumns : 0);
  }
  Axes all() const { return axes_of(row) | axes_of(column); }
  /// The most lanes of a value that varies along these axes.
  int count(Axes axes) const {
    const auto most = [](const Expr& variable, int limit) {
      return static_cast<int>(std::clamp<int64_t>(variable.extent().bounds().high, 1, limit));
    };
    const int rows = axes & kAlongRows ? most(row, kStripRows) : 1;
    return std::min(kStripLanes, rows * (axes & kAlongColumns ? most(column, kStripLanes) : 1));
  }
};

class Compiler {
 public:
  explicit Compiler(const ir::Group& group) : group_(group), stores_(group.stores), routine_{.domain = group.domain} {
    for (ir::Store& store : stores_) store.value = ir::unroll(store.value, kMostUnrolled);
  }

  Routine compile() && {
    allocate(DType::i64, 1);  // for the operands that an instruction does not have
    scopes_.emplace_back();
    open_loops();
    for (const ir::Store& store : stores_) emit_store(store);
    for (auto loop = routine_.loops.rbegin(); loop != routine_.loops.rend(); ++loop) loop->body = close();
    routine_.preamble = close();
    place_registers(routine_, register_bytes_);
    return std::move(routine_);
  }

 private:
  /// The body of a loop, while it is being written.
  struct Scope {
    Expr variable = 0;
    Lanes lanes;
    double repeats = 1;  ///< For each position of the domain.
    Block block;
    std::unordered_map<Expr, Register> values;
    std::map<std::pair<Register, int>, Register> broadcasts;  ///< By value and count of lanes.
  };

  void open_loops() {
    std::vector<int> axes = loop_order(group_);
    if (axes.empty()) axes.push_back(-1);
    const auto variable = [&](int axis) { return axis < 0 ? Expr(0) : ir::index(axis, group_.domain[axis]); };
    const Expr column = variable(axes.back());
    const Expr row = axes.size() > 1 ? variable(axes.end()[-2]) : Expr(0);
    routine_.has_rows = axes.size() > 1 && std::ranges::all_of(stores_, [&](const ir::Store& store) {
                          return suits_rows(store.offset, row, column) && suits_rows(store.value, row, column);
                        });
    Lanes lanes;
    for (const int axis : axes) {
      if (routine_.has_rows && variable(axis) == row) lanes.row = row;
      if (axis == axes.back()) lanes.column = column;
      routine_.loops.push_back({axis, open(variable(axis), lanes)});
    }
  }

  /// Returns a register for the variable's position, which is its value unless it runs along the strip.
  Register open(const Expr& variable, const Lanes& lanes) {
    scopes_.push_back({variable, lanes, scopes_.back().repeats});
    const Register position = allocate(DType::i64, 1);
    if (variable != lanes.row && variable != lanes.column) scopes_.back().values[variable] = position;
    return position;
  }

  Block close() {
    Block block = std::move(scopes_.back().block);
    routine_.cost += scopes_.back().repeats * static_cast<double>(block.size());
    scopes_.pop_back();
    return block;
  }

  Register allocate(DType type, int lanes) {
    register_bytes_.push_back(static_cast<size_t>(lanes) * size_of(type));
    return register_bytes_.size() - 1;
  }

  /// The innermost scope whose variable the value uses.
  Scope& home_of(const Expr& value) {
    return *std::find_if(scopes_.rbegin(), scopes_.rend() - 1,
                         [&](const Scope& scope) { return value.uses(scope.variable); });
  }

  /// Appends the instruction, with a new register for its result.
  Register emit(Scope& scope, DType type, Instruction instruction) {
    instruction.result = allocate(type, scope.lanes.count(instruction.axes));
    return scope.block.emplace_back(std::move(instruction)).result;
  }

  Register value_of(const Expr& value) {
    Scope& scope = home_of(value);
    if (const auto found = scope.values.find(value); found != scope.values.end()) return found->second;
    const Register result = translate(value, scope, scope.lanes.axes_of(value));
    return scope.values[value] = result;
  }

  /// The value in each lane along these axes of the reader's strip.
  Register spread(const Expr& value, Scope& reader, Axes axes) {
    const Register source = value_of(value);
    const Axes own = reader.lanes.axes_of(value);
    if (own == axes) return source;
    // One value fills a register whatever the strip's shape, so that need not be done for each strip.
    Scope& scope = own == kUniform ? home_of(value) : reader;
    const int lanes = reader.lanes.count(axes);
    const auto [entry, fresh] = scope.broadcasts.try_emplace({source, lanes});
    if (fresh)
      entry->second = own == kUniform ? emit_filled(scope, source, value.type(), lanes)
                                      : emit(scope, value.type(),
                                             {instructions::broadcast(value.type(), own, isa_), axes, 0, {source}});
    return entry->second;
  }

  Register emit_filled(Scope& scope, Register source, DType type, int lanes) {
    const Register result = allocate(type, lanes);
    scope.block.push_back({instructions::broadcast(type, kUniform, isa_), kUniform, result, {source}, lanes});
    return result;
  }

  Register translate(const Expr& value, Scope& scope, Axes axes) {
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
        STOKER_CHECK(axes != kUniform, "{} is not defined in its group", ir::to_string(value));
        return emit(scope, DType::i64, {instructions::positions, axes});
      case Op::load:
        return emit(scope, value.type(), access(value.id(), value.arg(0), scope, axes, /*stores=*/false));
      case Op::reduce:
        return emit_reduce(value, scope, axes);
      default:
        return emit_operation(value, scope, axes);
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

  Instruction::Function function_of(const Expr& operation) const {
    const DType type = operation.args().back().type();
    if (operation.op() == Op::cast) return instructions::cast(type, operation.element());
    if (operation.op() == Op::encode) return instructions::encode(operation.element());
    if (operation.op() == Op::decode) return instructions::decode(operation.element());
    return instructions::apply(operation.op(), type, isa_);
  }

  Register emit_operation(const Expr& value, Scope& scope, Axes axes) {
    const std::span<const Expr> args = value.args();
    if (args.size() > 2 && value.op() != Op::select) return emit_chain(value, scope, axes);
    Instruction instruction{function_of(value), axes};
    for (size_t k = 0; k < args.size(); ++k) instruction.operands[k] = spread(args[k], scope, axes);
    return emit(scope, value.type(), std::move(instruction));
  }

  /// An integer sum or product of many terms. Those that do not change in this loop are combined outside it.
  Register emit_chain(const Expr& value, Scope& scope, Axes axes) {
    std::vector<Expr> terms(value.args().begin(), value.args().end());
    const auto steady = std::ranges::stable_partition(terms, [&](const Expr& x) { return x.uses(scope.variable); });
    if (steady.size() > 1 && steady.size() < terms.size()) {
      const Expr combined = ir::apply(value.op(), {steady.begin(), steady.end()});
      terms.erase(steady.begin(), steady.end());
      terms.push_back(combined);
    }
    Register total = spread(terms[0], scope, axes);
    for (size_t k = 1; k < terms.size(); ++k)
      total = emit(scope, value.type(), {function_of(value), axes, 0, {total, spread(terms[k], scope, axes)}});
    return total;
  }

  Instruction access(int slot, const Expr& offset, Scope& scope, Axes axes, bool stores) {
    const ir::Slot& buffer = group_.slots.at(slot);
    const Expr& row = scope.lanes.row;
    Instruction instruction{.axes = axes, .operands = {value_of(buffer.count)}, .immediate = slot};
    const auto along_row = ir::affine_in(offset, scope.lanes.column);
    if (!along_row || along_row->stride.uses(row)) {
      instruction.function = (stores ? instructions::store_scattered : instructions::load_gathered)(buffer.dtype);
      instruction.operands[1] = spread(offset, scope, axes);
      return instruction;
    }
    const auto between_rows = ir::affine_in(along_row->rest, row);
    instruction.function = (stores ? instructions::store_strided : instructions::load_strided)(buffer.dtype, isa_);
    instruction.base_per_row = !between_rows;
    instruction.operands[1] = value_of(between_rows ? between_rows->rest : along_row->rest);
    instruction.operands[2] = value_of(between_rows ? between_rows->stride : 0);
    instruction.operands[3] = value_of(along_row->stride);
    return instruction;
  }

  void emit_store(const ir::Store& store) {
    Scope& scope = scopes_.back();
    Instruction instruction = access(store.slot, store.offset, scope, scope.lanes.all(), /*stores=*/true);
    instruction.operands.back() = spread(store.value, scope, instruction.axes);
    scope.block.push_back(std::move(instruction));
  }

  /// The counter runs along an axis of the strip that the result leaves free, and in steps if there is none.
  Register emit_reduce(const Expr& reduction, Scope& scope, Axes axes) {
    const Expr& counter = reduction.arg(0);
    Lanes lanes{axes & kAlongRows ? scope.lanes.row : 0, axes & kAlongColumns ? scope.lanes.column : 0};
    if (axes & kAlongColumns && better_lane_by_lane(reduction, lanes.column))
      return emit_lane_by_lane(reduction, scope);
    Instruction loop{instructions::loop_in_steps, axes};
    if (!(axes & kAlongColumns)) {
      lanes.column = counter;
      loop.function = instructions::loop_along_columns;
    } else if (!(axes & kAlongRows) && suits_rows(reduction.arg(1), counter, lanes.column)) {
      lanes.row = counter;
      loop.function = instructions::loop_along_rows;
    }

    const Op combiner = reduction.combiner();
    const DType type = reduction.type();
    const DType total_type = instructions::total_type(combiner, type);
    const Register total =
        emit_filled(scope, value_of(ir::identity_of(combiner, total_type)), total_type, lanes.count(axes));
    loop.operands = {value_of(reduction.extent()), open(counter, lanes)};
    Scope& body = scopes_.back();
    body.repeats = scope.repeats * static_cast<double>(reduction.extent().bounds().high);
    const Register term = spread(reduction.arg(1), body, lanes.all());
    const Axes kept = axes == lanes.all() ? kAlongBoth : axes;
    body.block.push_back({instructions::accumulate(combiner, type, isa_), lanes.all(), total, {term}, kept});
    loop.body = close();
    scope.block.push_back(std::move(loop));
    return total_type == type ? total : emit(scope, type, {instructions::cast(total_type, type), axes, 0, {total}});
  }

  /// Binds the columns' variable anew, as a uniform one: the reduce is then uniform too.
  Register emit_lane_by_lane(const Expr& reduction, Scope& scope) {
    Instruction loop{.function = instructions::loop_over_lanes, .axes = kAlongColumns};
    loop.immediate = size_of(reduction.type());
    loop.operands[1] = open(scope.lanes.column, {});
    loop.operands[0] = value_of(reduction);
    loop.body = close();
    return emit(scope, reduction.type(), std::move(loop));
  }

  const ir::Group& group_;
  std::vector<ir::Store> stores_;
  Isa isa_ = usable_isa();
  Routine routine_;
  std::vector<size_t> register_bytes_;
  std::deque<Scope> scopes_;  ///< The open ones, outermost first.
};

}  // namespace

Routine compile_routine(const ir::Group& group) { return Compiler(group).compile(); }

}  // namespace stoker::cpu
