#include "plan/script_runner.h"

#include <algorithm>
#include <utility>

#include "plan/sizes.h"

namespace stoker::plan {
namespace {

void* advanced(const Memory& memory, size_t bytes) { return static_cast<std::byte*>(memory.get()) + bytes; }

}  // namespace

ScriptRunner::ScriptRunner(Device& device, const ir::Script& script, std::span<const Plan> plans)
    : device_(device), script_(script), plans_(plans), places_(script.place_count), segments_(script.segments.size()) {}

void ScriptRunner::run(const Call& call) {
  STOKER_CHECK(!device_.is_capturing(call.stream),
               "this engine has control flow or shapes that depend on data, so its runs cannot be captured");
  call_ = &call;
  symbols_.assign(call.symbols.begin(), call.symbols.end());
  symbols_.resize(script_.symbol_count);
  for (size_t k = 0; k < call.inputs.size(); ++k) places_[script_.inputs[k]].memory = Memory(Memory(), call.inputs[k]);
  perform(script_.statements);

  const int last = static_cast<int>(segments_.size()) - 1;
  sizes_of(last);  // refuses absurd sizes before the caller hears of them
  std::vector<Extents> shapes;
  for (const ir::TensorType& output : script_.outputs) shapes.push_back(evaluate_all(output.shape, symbols_));
  issue(last, call.place_outputs(shapes));
}

void ScriptRunner::perform(const std::vector<ir::Statement>& statements) {
  for (const ir::Statement& statement : statements)
    std::visit([this](const auto& kind) { perform(kind); }, statement.kind);
}

void ScriptRunner::perform(const ir::Guard& guard) const {
  if (ir::evaluate(guard.condition, symbols_) != 0) return;
  std::string values;
  for (const ir::Expr& symbol : find_all(guard.condition, ir::Op::symbol))
    if (!is_real(symbol.type()))
      values += fmt::format("{} {} is {}", values.empty() ? ", where" : ",", to_string(symbol), symbols_[symbol.id()]);
  fail("the model cannot run with these inputs: {}{}", guard.message, values);
}

void ScriptRunner::perform(const ir::Assign& assign) {
  const std::vector<int64_t> values = evaluate(assign.sizes);
  for (const auto& [variable, value, row] : assign.tensors) {
    if (!row) {
      std::swap(places_[variable], places_[value]);
      continue;
    }
    const size_t bytes = places_[value].bytes;
    const size_t start = ir::evaluate(*row, symbols_) * bytes;
    reserve(places_[variable], start + bytes, start);
    device_.copy(advanced(places_[variable].memory, start), places_[value].memory.get(), bytes, call_->stream);
  }
  for (size_t k = 0; k < values.size(); ++k) {
    const ir::Expr& symbol = assign.sizes[k].symbol;
    const auto [low, high] = symbol.bounds();
    STOKER_CHECK(values[k] >= low && values[k] <= high,
                 "the model cannot run with these inputs: a size that they decide is {}, and must be from {} to {}",
                 values[k], low, high);
    symbols_[symbol.id()] = values[k];
  }
}

void ScriptRunner::perform(const ir::If& branch) {
  perform((ir::evaluate(branch.condition, symbols_) != 0 ? branch.then : branch.otherwise).statements);
}

void ScriptRunner::perform(const ir::While& repeat) {
  while (ir::evaluate(repeat.condition, symbols_) != 0) {
    STOKER_CHECK(!call_->cancelled || !*call_->cancelled, "the run was cancelled");
    perform(repeat.body.statements);
  }
}

std::vector<int64_t> ScriptRunner::evaluate(std::span<const ir::Assign::Size> sizes) {
  constexpr size_t kPitch = sizeof(int64_t);
  std::vector<ir::Expr> loads;
  for (const ir::Assign::Size& size : sizes)
    std::ranges::move(find_all(size.value, ir::Op::load), std::back_inserter(loads));
  if (const size_t bytes = loads.size() * kPitch; bytes > fetched_.capacity)
    outgrown_.push_back(std::exchange(fetched_, {device_.allocate_pinned(bytes), bytes}).memory);
  for (size_t k = 0; k < loads.size(); ++k) {
    const size_t bytes = size_of(loads[k].element());
    const void* element = advanced(places_[loads[k].id()].memory, ir::evaluate(loads[k].arg(0), symbols_) * bytes);
    device_.copy(advanced(fetched_.memory, k * kPitch), element, bytes, call_->stream);
  }
  if (!loads.empty()) device_.synchronize(call_->stream);

  const auto fetched = [&](const ir::Expr& load) {
    const void* element = advanced(fetched_.memory, (std::ranges::find(loads, load) - loads.begin()) * kPitch);
    return ir::constant_at(static_cast<const std::byte*>(element), load.element());
  };
  std::vector<int64_t> values;
  for (const ir::Assign::Size& size : sizes)
    values.push_back(ir::evaluate(rewrite_loads(size.value, fetched), symbols_));
  return values;
}

const ScriptRunner::Sizes& ScriptRunner::sizes_of(int segment) {
  Sizes sizes;
  for (const int id : script_.segments[segment].symbols) sizes.symbols.push_back(symbols_[id]);
  std::optional<Sizes>& latest = segments_[segment].sizes;
  if (latest && latest->symbols == sizes.symbols) return *latest;

  const Plan& plan = plans_[segment];
  if (!plan.bounded()) {
    // Sizes wrap when they overflow, but these counts throw.
    for (const ir::Group& step : plan.program().steps) element_count(evaluate_all(step.domain, sizes.symbols));
    sizes.layout = plan.layout_at(sizes.symbols);
  }
  for (const ir::TensorType& output : plan.program().outputs) {
    const ir::Buffer buffer{.dtype = output.dtype, .count = element_count(evaluate_all(output.shape, sizes.symbols))};
    sizes.output_bytes.push_back(most_bytes(buffer));
  }
  return latest.emplace(std::move(sizes));
}

void ScriptRunner::issue(int segment, std::span<void* const> callers_outputs) {
  const Plan& plan = plans_[segment];
  const Sizes& sizes = sizes_of(segment);
  const ArenaLayout* layout = sizes.layout ? &*sizes.layout : nullptr;
  Run run{&plan, sizes.symbols, {}, layout ? reserve(arena_, layout->bytes) : call_->arena, call_->externs};
  for (const ir::Value input : script_.segments[segment].inputs) run.addresses.push_back(places_[input].memory.get());
  for (size_t k = 0; const ir::Value output : script_.segments[segment].outputs) {
    Place& place = places_[output];
    const ir::TensorType& type = plan.program().outputs[k];
    place.bytes = sizes.output_bytes[k++];
    if (plan.bounded() && !place.memory)
      reserve(place, most_bytes({.dtype = type.dtype, .count = product(type.shape)}));
    run.addresses.push_back(reserve(place, place.bytes));
  }
  run.addresses.insert(run.addresses.end(), callers_outputs.begin(), callers_outputs.end());

  if (plan.steps().empty()) return;
  if (call_->substitute) return call_->substitute(plan, run.bindings(layout));
  segments_[segment].runs.make_latest(std::move(run));
  segments_[segment].runs.issue_latest(device_, call_->stream, call_->replay, layout);
}

void* ScriptRunner::reserve(Place& place, size_t bytes, size_t kept) {
  if (bytes <= place.capacity) return place.memory.get();
  const size_t capacity = aligned(std::max(bytes, 2 * place.capacity));
  Memory memory = device_.allocate(capacity);
  if (place.memory) device_.copy(memory.get(), place.memory.get(), kept, call_->stream);
  place.capacity = capacity;
  outgrown_.push_back(std::exchange(place.memory, std::move(memory)));
  return place.memory.get();
}

}  // namespace stoker::plan
