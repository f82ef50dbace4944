// Traversal, substitution, and the binding of counters.
//
// A finished reduce numbers its counter by how deeply reduces nest inside it, so equal reduces are equal Exprs. While
// a body is being built or rewritten its counter is "open", with a number from a separate range, so that nothing
// substituted into the body can be captured.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "ir/expr_node.h"

namespace stoker::ir {
namespace {

constexpr int kFirstOpenCounter = 32;

Expr counter(int id, const Expr& extent) { return intern({.op = Op::counter, .id = id, .args = {extent}}); }

class OpenCounter {
 public:
  explicit OpenCounter(const Expr& extent) {
    STOKER_CHECK(open_ < kFirstOpenCounter, "reductions are nested too deeply");
    expr = counter(kFirstOpenCounter + open_++, extent);
  }
  ~OpenCounter() { --open_; }
  OpenCounter(const OpenCounter&) = delete;
  OpenCounter& operator=(const OpenCounter&) = delete;

  Expr expr;

 private:
  static inline thread_local int open_ = 0;
};

Expr with_args(const Expr& expr, std::vector<Expr> args) {
  switch (expr.op()) {
    case Op::index:
      return index(expr.id(), args[0]);
    case Op::counter:
      return counter(expr.id(), args[0]);
    case Op::load:
      return load(expr.id(), expr.element(), std::move(args));
    case Op::cast:
      return cast(args[0], expr.element());
    case Op::encode:
      return encode(args[0], expr.element());
    case Op::decode:
      return decode(args[0], expr.element());
    default:
      return apply(expr.op(), std::move(args));
  }
}

class Rewriter {
 public:
  using Filter = std::function<bool(const Expr&)>;

  /// Only subexpressions that `affected` accepts are looked into.
  Rewriter(const Rule& rule, Filter affected) : rule_(rule), affected_(std::move(affected)) {}

  Expr operator()(const Expr& expr) {
    if (!affected_(expr) && !(expr.has_free_counter() && scopes_.size() > 1)) return expr;
    if (expr.op() == Op::counter)
      for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope)
        if (scope->counter == expr) return scope->replacement;
    const size_t scope = expr.has_free_counter() ? scopes_.size() - 1 : 0;
    if (const auto done = scopes_[scope].done.find(expr); done != scopes_[scope].done.end()) return done->second;
    const Expr rebuilt = expr.op() == Op::reduce ? rebuild_reduce(expr) : rebuild(expr);
    // A node that simplifies to another kind is made of parts that have been through the rule already.
    const Expr result = rebuilt.op() == expr.op() ? rule_(rebuilt).value_or(rebuilt) : rebuilt;
    scopes_[scope].done.emplace(expr, result);
    return result;
  }

 private:
  struct Scope {
    Expr counter;
    Expr replacement;
    std::unordered_map<Expr, Expr> done;
  };

  Expr rebuild(const Expr& expr) {
    std::vector<Expr> args;
    for (const Expr& arg : expr.args()) args.push_back((*this)(arg));
    return std::ranges::equal(args, expr.args()) ? expr : with_args(expr, std::move(args));
  }

  Expr rebuild_reduce(const Expr& expr) {
    return reduce(expr.combiner(), (*this)(expr.extent()), [&](const Expr& position) {
      scopes_.push_back({expr.arg(0), position, {}});
      Expr body = (*this)(expr.arg(1));
      scopes_.pop_back();
      return body;
    });
  }

  const Rule& rule_;
  Filter affected_;
  std::vector<Scope> scopes_{1};
};

}  // namespace

Expr reduce(Op combiner, const Expr& extent, const std::function<Expr(const Expr&)>& body) {
  if (extent.is(1)) return body(0);
  const OpenCounter open(extent);
  const Expr term = body(open.expr);
  STOKER_CHECK((term.type() == DType::boolean) == (combiner == Op::logical_and || combiner == Op::logical_or),
               "{} values cannot be reduced with '{}'", info(term.type()).label, name(combiner));
  if (extent.is(0)) return identity_of(combiner, term.type());
  STOKER_CHECK(term.node().nesting < kFirstOpenCounter, "reductions are nested too deeply");
  const Expr closed = counter(term.node().nesting, extent);
  return intern({.op = Op::reduce,
                 .type = term.type(),
                 .combiner = combiner,
                 .args = {closed, replace(term, open.expr, closed)}});
}

void visit(const Expr& root, const std::function<void(const Expr&)>& visitor) {
  std::unordered_set<Expr> seen;
  const auto walk = [&](const auto& self, const Expr& expr) -> void {
    if (!seen.insert(expr).second) return;
    for (const Expr& arg : expr.args()) self(self, arg);
    visitor(expr);
  };
  walk(walk, root);
}

Expr rewrite(const Expr& root, const Rule& rule) {
  return Rewriter(rule, [](const Expr&) { return true; })(root);
}

Expr rewrite_loads(const Expr& root, const Rule& rule) {
  const Rule on_loads = [&](const Expr& expr) { return expr.op() == Op::load ? rule(expr) : std::nullopt; };
  return Rewriter(on_loads, [](const Expr& expr) { return expr.has(Op::load); })(root);
}

Expr substitute(const Expr& root, std::span<const Expr> values) {
  const Rule rule = [&](const Expr& expr) {
    return expr.op() == Op::index && expr.id() < std::ssize(values) ? std::optional(values[expr.id()]) : std::nullopt;
  };
  return Rewriter(rule, [](const Expr& expr) { return expr.indices() != 0; })(root);
}

Expr replace(const Expr& root, const Expr& from, const Expr& to) {
  const Rule rule = [&](const Expr& expr) { return expr == from ? std::optional(to) : std::nullopt; };
  const bool is_variable = from.op() == Op::index || from.op() == Op::counter;
  return Rewriter(rule, [&](const Expr& expr) { return is_variable ? expr.uses(from) : expr.has(from.op()); })(root);
}

Expr body_at(const Expr& reduction, const Expr& position) {
  return replace(reduction.arg(1), reduction.arg(0), position);
}

Expr unroll(const Expr& root, int64_t most_terms) {
  const Rule rule = [&](const Expr& expr) -> std::optional<Expr> {
    const int64_t terms = expr.op() == Op::reduce ? expr.extent().integer().value_or(INT64_MAX) : INT64_MAX;
    if (terms > most_terms) return std::nullopt;
    Expr total = body_at(expr, 0);
    for (int64_t term = 1; term < terms; ++term) total = apply(expr.combiner(), {total, body_at(expr, term)});
    return total;
  };
  return Rewriter(rule, [](const Expr& expr) { return expr.has(Op::reduce); })(root);
}

std::vector<Expr> find_all(const Expr& root, Op kind) {
  std::vector<Expr> found;
  if (root.has(kind))
    visit(root, [&](const Expr& expr) {
      if (expr.op() == kind) found.push_back(expr);
    });
  return found;
}

std::vector<int> loaded_ids(const Expr& root) {
  std::vector<int> ids;
  for (const Expr& load : find_all(root, Op::load))
    if (std::ranges::find(ids, load.id()) == ids.end()) ids.push_back(load.id());
  return ids;
}

}  // namespace stoker::ir
