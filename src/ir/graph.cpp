#include "ir/graph.h"

#include <algorithm>

#include "base/error.h"

namespace stoker::ir {
namespace {

// Tensors up to this size are followed element by element, so that arithmetic on shapes leaves no nodes.
constexpr int64_t kMostKnownElements = 64;
constexpr size_t kMostBytesHashed = 4096;
// These two keep the time and the stack that a long chain of nodes takes in proportion.
constexpr size_t kMostOrigins = 256;
constexpr int kLargestInlined = 512;

std::optional<Extents> small_extents(const Shape& shape) {
  Extents extents;
  for (const Expr& extent : shape) {
    const auto known = extent.integer();
    if (!known) return std::nullopt;
    extents.push_back(*known);
  }
  return element_count(extents) <= kMostKnownElements ? std::optional(extents) : std::nullopt;
}

bool is_known(const Expr& element) { return !element.has(Op::load) && !element.has(Op::reduce); }

bool is_small(const Expr& body) {
  int size = 0;
  visit(body, [&](const Expr&) { ++size; });
  return size <= kLargestInlined;
}

// Nothing if any element is unknown.
std::optional<std::vector<Expr>> enumerate(const Shape& shape, const Graph::Body& element) {
  const auto extents = small_extents(shape);
  if (!extents) return std::nullopt;
  std::vector<Expr> elements;
  for (int64_t position = 0; position < element_count(*extents); ++position) {
    elements.push_back(element(unflatten(position, shape)));
    if (elements.back().empty() || !is_known(elements.back())) return std::nullopt;
  }
  return elements;
}

Hash hash_of(const Node& node) {
  const auto* map = node.as<Map>();
  const auto* constant = node.as<Constant>();
  Hash hash = map ? map->body.hash() : constant ? constant->key : stoker::hash_of(describe(node.operation));
  hash = combine(hash, {static_cast<uint64_t>(node.dtype) | uint64_t{node.stored} << 8, node.shape.size()});
  for (const Expr& extent : node.shape) hash = combine(hash, extent.hash());
  return combine(hash, stoker::hash_of(std::as_bytes(std::span(node.operands))));
}

}  // namespace

Expr Attention::score(const Expr& product, const Expr& mask, const Expr& query, const Expr& key) const {
  const Expr sum = product * real(scale, product.type()) + cast(mask, product.type());
  return causal ? select(less_equal(key, query + *causal), sum, identity_of(Op::max, sum.type())) : sum;
}

bool Conv::is_pointwise() const {
  return groups == 1 && std::ranges::all_of(window, [](const WindowAxis& axis) {
           return axis.size == 1 && axis.stride == 1 && axis.before.is(0) && axis.after.is(0);
         });
}

std::vector<std::string> joined(std::vector<std::string> first, const std::vector<std::string>& second) {
  const auto known = std::ssize(first);
  for (const std::string& origin : second)
    if (first.size() < kMostOrigins && std::count(first.begin(), first.begin() + known, origin) == 0)
      first.push_back(origin);
  return first;
}

bool is_view(const Node& node) {
  const auto* map = node.as<Map>();
  return map && !node.stored && map->body.op() == Op::load && map->body.element() == node.dtype &&
         std::ranges::all_of(map->body.args(), is_known);
}

Value Graph::input(DType dtype, Shape shape) {
  inputs.push_back(insert({dtype, std::move(shape), Input{static_cast<int>(inputs.size())}}));
  return inputs.back();
}

Value Graph::constant(HostTensor tensor, const std::string& name) {
  STOKER_CHECK(tensor.data.size() == tensor.count() * size_of(tensor.dtype),
               "the constant '{}' has {} bytes, but {} {} needs {}", name, tensor.data.size(),
               stoker::to_string(tensor.shape), info(tensor.dtype).label, tensor.count() * size_of(tensor.dtype));
  const bool by_name = !name.empty() && tensor.data.size() > kMostBytesHashed;
  const Hash key = by_name ? combine(stoker::hash_of(name), {}) : stoker::hash_of(tensor.data.span());
  const DType dtype = tensor.dtype;
  Shape shape(tensor.shape.begin(), tensor.shape.end());
  return insert({dtype, std::move(shape), Constant{std::move(tensor), key}});
}

Value Graph::map(DType dtype, Shape shape, const Body& body) {
  Expr element = body(indices_of(shape));
  STOKER_CHECK(element.type() == arithmetic_type(dtype) || element.integer(), "a {} tensor cannot hold {} values",
               info(dtype).label, info(element.type()).label);
  if (is_integer(dtype) || element.op() == Op::constant) element = cast(element, dtype);
  return add({dtype, std::move(shape), Map{element}});
}

Value Graph::literal(DType dtype, const Extents& shape, const std::vector<Expr>& elements) {
  if (std::ranges::all_of(elements, [](const Expr& element) { return element.op() == Op::constant; })) {
    std::vector<std::byte> bytes(elements.size() * size_of(dtype));
    for (size_t position = 0; position < elements.size(); ++position)
      write_constant(&bytes[position * size_of(dtype)], dtype, elements[position]);
    return constant({dtype, shape, Bytes::adopt(std::move(bytes))});
  }
  const Shape extents(shape.begin(), shape.end());
  const Expr position = flatten(indices_of(extents), extents);
  Expr body = cast(elements.back(), dtype);
  for (auto at = std::ssize(elements) - 2; at >= 0; --at)
    body = select(equal(position, at), cast(elements[at], dtype), body);
  return insert({dtype, extents, Map{body}});
}

Value Graph::add(Node node) {
  for (const Expr& extent : node.shape)
    STOKER_CHECK(extent.bounds().high >= 0, "the shape {} has a negative extent", to_string(node.shape));
  if (const auto* map = node.as<Map>()) {
    node.operands = loaded_ids(map->body);
    if (is_view(node)) {
      const Value source = map->body.id();
      if (nodes_[source].shape == node.shape && std::ranges::equal(map->body.args(), indices_of(node.shape)))
        return source;
    }
  }
  if (const auto elements = known_elements(node))
    return literal(node.dtype, small_extents(node.shape).value_or(Extents{}), *elements);
  return insert(std::move(node));
}

Value Graph::insert(Node node) {
  const auto [twin, is_new] = twins_.try_emplace(hash_of(node), size());
  if (is_new) {
    node.origins = origins_;
    nodes_.push_back(std::move(node));
  }
  return twin->second;
}

std::optional<std::vector<Expr>> Graph::known_elements(const Node& node) const {
  if (node.stored || (node.operands.empty() && node.as<Map>() && is_known(node.as<Map>()->body))) return std::nullopt;
  if (node.as<Concat>()) return enumerate(node.shape, [&](const Index& index) { return in_one_part(node, index); });
  const auto* map = node.as<Map>();
  if (map == nullptr) return std::nullopt;
  const auto resolve = [&](const Expr& load) { return at(load.id(), {load.args().begin(), load.args().end()}); };
  const auto may_be_known = [&](Value operand) {
    return nodes_[operand].as<Constant>() || (nodes_[operand].as<Map>() && nodes_[operand].operands.empty());
  };
  const bool unrolls = std::ranges::all_of(node.operands, may_be_known);
  return enumerate(node.shape, [&](const Index& index) {
    const Expr element = substitute(map->body, index);
    return rewrite_loads(unrolls ? unroll(element, kMostKnownElements) : element, resolve);
  });
}

// Empty unless the index stays within one of the concatenation's parts.
Expr Graph::in_one_part(const Node& concat, Index index) const {
  const int axis = concat.as<Concat>()->axis;
  for (const Value part : concat.operands) {
    if (proved(in_range(index[axis], nodes_[part].shape[axis]))) return at(part, index);
    index[axis] = index[axis] - nodes_[part].shape[axis];
    if (index[axis].bounds().low < 0) break;
  }
  return {};
}

Expr Graph::at(Value value, const Index& index) const {
  const Node& node = nodes_[value];
  STOKER_CHECK(index.size() == node.shape.size(), "{} indices were given for the shape {}", index.size(),
               to_string(node.shape));
  Index position = index;
  for (int axis = 0; axis < node.rank(); ++axis)
    if (node.shape[axis].is(1)) position[axis] = 0;
  const bool is_fixed = std::ranges::all_of(position, [](const Expr& x) { return x.integer().has_value(); });

  if (const auto* constant = node.as<Constant>(); constant && is_fixed) {
    const int64_t offset = flatten(position, node.shape).integer().value_or(-1);
    if (offset >= 0 && offset < constant->tensor.count())
      return constant_at(constant->tensor.data.data() + offset * size_of(node.dtype), node.dtype);
  }
  if (const auto* constant = node.as<Constant>(); constant && constant->tensor.count() <= kMostKnownElements) {
    const auto bytes = constant->tensor.data.span();
    if (!bytes.empty() && std::equal(bytes.begin() + size_of(node.dtype), bytes.end(), bytes.begin()))
      return constant_at(bytes.data(), node.dtype);
  }
  if (is_view(node)) {
    const Expr source = substitute(node.as<Map>()->body, position);
    return at(source.id(), {source.args().begin(), source.args().end()});
  }
  if (node.as<Concat>())
    if (Expr element = in_one_part(node, position); !element.empty()) return element;
  // Real formulas of the index, such as tables of sines, are worth computing once.
  if (const auto* map = node.as<Map>(); map && !node.stored && is_known(map->body))
    if (is_fixed || map->body.indices() == 0 || (!is_real(node.dtype) && is_small(map->body)))
      return substitute(map->body, position);
  return load(value, node.dtype, std::move(position));
}

std::optional<std::vector<Expr>> Graph::elements(Value value) const {
  return enumerate(nodes_[value].shape, [&](const Index& index) { return at(value, index); });
}

void Graph::require(const Expr& condition, const std::string& message) {
  STOKER_CHECK(!condition.is(0), "{}", message);
  if (!proved(condition) && std::ranges::find(guards, condition, &Guard::condition) == guards.end())
    guards.push_back({condition, message});
}

void Graph::redefine(Value value, Value replacement) {
  if (value == replacement) return;
  Node& node = nodes_[value];
  if (const auto twin = twins_.find(hash_of(node)); twin != twins_.end() && twin->second == value) twins_.erase(twin);
  // Whoever reads the value now reads the replacement, through an identity view.
  node.operation = Map{load(replacement, node.dtype, indices_of(node.shape))};
  node.operands = {replacement};
  nodes_[replacement].origins = joined(nodes_[replacement].origins, node.origins);
}

void Graph::forget_twins_from(Value first) {
  std::erase_if(twins_, [&](const auto& twin) { return twin.second >= first; });
}

std::vector<Value> Graph::order() const {
  std::vector<Value> result = inputs;
  std::vector<bool> seen(nodes_.size());
  for (const Value input : inputs) seen[input] = true;
  std::vector<std::pair<Value, size_t>> stack;
  const auto enter = [&](Value value) {
    if (!seen[value]) stack.emplace_back(value, 0);
    seen[value] = true;
  };
  for (const Value output : outputs) {
    for (enter(output); !stack.empty();) {
      const auto [value, next] = stack.back();
      if (next < nodes_[value].operands.size()) {
        ++stack.back().second;
        enter(nodes_[value].operands[next]);
      } else {
        result.push_back(value);
        stack.pop_back();
      }
    }
  }
  return result;
}

}  // namespace stoker::ir
